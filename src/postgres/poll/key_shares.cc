#include "postgres/poll/key_shares.h"

#include <libpq-fe.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace walpost::postgres {
namespace {

// The lock that every poller holds in shared mode, to be counted.
constexpr int kRoll = KeyShares::kCount;

}  // namespace

absl::StatusOr<KeyShares> KeyShares::Join(Connection& connection, const OutboxTable& table) {
  // The timeouts free the shares of a poller that is frozen, or whose machine has gone.
  ASSIGN_OR_RETURN(
      const Result joined,
      connection.Query(absl::StrFormat(
          "SET idle_session_timeout = '30s'; SET tcp_user_timeout = '30s'; LISTEN walpost; "
          "SELECT class, pg_advisory_lock_shared(class, %d) "
          "FROM (SELECT hashtext('walpost poll %d') & 2147483647) c(class)",
          kRoll, table.oid)));
  return KeyShares(connection, joined[0].Text(0));
}

absl::Status KeyShares::Balance() {
  ASSIGN_OR_RETURN(const Result locks, connection_->Query(R"sql(
      SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = $1 AND objsubid = 2
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))sql",
                                                          {class_}));
  std::array<int, kCount + 1> holders{};
  for (const Result::Row lock : locks) {
    if (lock.Int(0) <= kRoll) ++holders[lock.Int(0)];
  }
  const int pollers = std::max(holders[kRoll], 1);
  const int part = (kCount + pollers - 1) / pollers;
  for (; size() > part; held_.pop_back()) {
    RETURN_IF_ERROR(connection_->Execute("SELECT pg_advisory_unlock($1, $2)",
                                         {class_, absl::StrCat(held_.back())}));
  }
  for (int share = 0; share < kCount && size() < part; ++share) {
    if (holders[share] > 0) continue;
    ASSIGN_OR_RETURN(const Result won, connection_->Query("SELECT pg_try_advisory_lock($1, $2)",
                                                          {class_, absl::StrCat(share)}));
    if (won[0].Bool(0)) held_.push_back(share);
  }
  return absl::OkStatus();
}

std::string KeyShares::Condition(const MarkedTable& table) const {
  if (size() == kCount) return "true";
  // A form that the planner takes to be true of many rows, so that it keeps to the index's order.
  int mask = 0;
  for (const int share : held_) mask |= 1 << share;
  return absl::StrFormat("(%d >> (hashtext(%s) & %d)) & 1 <> 0", mask, table.key, kCount - 1);
}

bool KeyShares::TakeNotifications() {
  PQconsumeInput(connection_->get());
  bool any = false;
  for (PGnotify* note = nullptr; (note = PQnotifies(connection_->get())) != nullptr; any = true)
    PQfreemem(note);
  return any;
}

void KeyShares::AwaitInsert(int other, absl::Time deadline) {
  if (TakeNotifications()) return;
  std::array descriptors = {pollfd{connection_->socket(), POLLIN}, pollfd{other, POLLIN}};
  PollUntil(descriptors, deadline);
  TakeNotifications();
}

}  // namespace walpost::postgres
