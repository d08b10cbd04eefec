#include "polling/key_shares.h"

#include <algorithm>
#include <array>

#include "base/status.h"

namespace walpost::polling {
namespace {

using postgres::Result;

// The lock that every poller holds in shared mode, to be counted.
constexpr int kRoll = KeyShares::kCount;

constexpr char kHeld[] = R"sql(
SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = %s AND objsubid = 2
AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))sql";

}  // namespace

KeyShares::KeyShares(postgres::Connection& connection, const postgres::OutboxTable& table)
    : connection_(connection),
      class_(absl::StrFormat("(hashtext('walpost poll %d') & 2147483647)", table.oid)) {}

absl::StatusOr<bool> KeyShares::Take(int share) {
  ASSIGN_OR_RETURN(const Result won, connection_.Query(absl::StrFormat(
                                         "SELECT pg_try_advisory_lock(%s, %d)", class_, share)));
  if (won[0].Bool(0)) held_.push_back(share);
  return won[0].Bool(0);
}

absl::Status KeyShares::KeepOnly(int count) {
  for (; size() > count; held_.pop_back()) {
    RETURN_IF_ERROR(connection_.Execute(
        absl::StrFormat("SELECT pg_advisory_unlock(%s, %d)", class_, held_.back())));
  }
  return absl::OkStatus();
}

absl::Status KeyShares::Balance() {
  if (!std::exchange(counted_, true)) {
    RETURN_IF_ERROR(connection_.Execute(
        absl::StrFormat("SELECT pg_advisory_lock_shared(%s, %d)", class_, kRoll)));
  }
  ASSIGN_OR_RETURN(const Result locks, connection_.Query(absl::StrFormat(kHeld, class_)));
  std::array<int, kCount + 1> holders{};
  for (const Result::Row lock : locks) {
    if (lock.Int(0) <= kRoll) ++holders[lock.Int(0)];
  }
  const int pollers = std::max(holders[kRoll], 1);
  const int part = (kCount + pollers - 1) / pollers;
  RETURN_IF_ERROR(KeepOnly(part));
  for (int share = 0; share < kCount && size() < part; ++share) {
    if (holders[share] == 0) RETURN_IF_ERROR(Take(share).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> KeyShares::TakeAll() {
  // In one order, so that of two who try at once, one gets them all.
  for (bool won = true; won && size() < kCount;) {
    ASSIGN_OR_RETURN(won, Take(size()));
  }
  if (size() < kCount) RETURN_IF_ERROR(KeepOnly(0));
  return size() == kCount;
}

std::string KeyShares::Condition(const postgres::MarkedTable& table) const {
  if (size() == kCount) return "true";
  // A form that the planner takes to be true of many rows, so that it keeps to the index's order.
  int mask = 0;
  for (const int share : held_) mask |= 1 << share;
  return absl::StrFormat("(%d >> (hashtext(%s) & %d)) & 1 <> 0", mask, table.key, kCount - 1);
}

}  // namespace walpost::polling
