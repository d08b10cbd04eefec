#include "relay/control_state.h"

#include <algorithm>

namespace walpost::relay {
namespace {

// Between the database's clock and that of an operator's machine.
constexpr absl::Duration kClockSkew = absl::Minutes(1);

template <typename Covers>
const SkipOrder* FindSkip(const Orders& orders, std::string_view id, Covers covers) {
  const auto [first, last] = orders.skips.equal_range(id);
  const auto found =
      std::find_if(first, last, [&](const auto& entry) { return covers(entry.second); });
  return found == last ? nullptr : &found->second.order;
}

}  // namespace

const SkipOrder* Orders::SkipInStream(std::string_view table, std::string_view id,
                                      Position position, absl::Time commit_time) const {
  return FindSkip(*this, id, [&](const Skip& skip) {
    const SkipOrder& order = skip.order;
    if (order.through_lsn() == 0)
      return order.table().empty() && commit_time <= skip.given + kClockSkew;
    return order.table() == table &&
           position <= Position{Lsn{order.through_lsn()}, order.through_ordinal()};
  });
}

const SkipOrder* Orders::SkipInTable(std::string_view table, std::string_view id,
                                     uint32_t row_version) const {
  return FindSkip(*this, id, [&](const Skip& skip) {
    const SkipOrder& order = skip.order;
    return order.table().empty() || (order.table() == table && order.row_version() == row_version);
  });
}

const Roster* ControlState::RosterOf(const Origin& origin) const {
  const bool ours = roster && roster->system_id() == origin.system_id() &&
                    roster->database() == origin.database();
  return ours ? &*roster : nullptr;
}

uint64_t ControlState::rows_without_receipt() const {
  uint64_t most = 0;
  for (const auto& [finder, rows] : shortfalls) most = std::max(most, rows);
  return most;
}

}  // namespace walpost::relay
