#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "command/selection.h"
#include "quarantine/tables.h"
#include "walpost/report/history.pb.h"

namespace walpost::receipts {

// The exceptions to admin/delivered.h for the rows of a snapshot that was taken before this was
// made. A relay that is behind or down is not waited for: what its slot still holds is read from a
// copy of the slot.
class Outstanding {
 public:
  enum class Reason : uint8_t { kNone, kInFlight, kParked, kSkipped };

  static absl::StatusOr<Outstanding> Find(Connections& connections);
  // For a slot that is about to be replaced, so that nothing in it is on its way.
  static absl::StatusOr<Outstanding> WithoutSlot(Connections& connections);

  // Why the row may not have been sent. kNone proves its delivery only if `doubt` is OK.
  Reason Of(const SelectedRow& row) const;
  Reason Of(std::string_view id) const;
  // The same for whoever would send it: another table's event with its id does not count.
  Reason OfExactly(const SelectedRow& row) const;
  // Whether it was skipped or parked for a fault of its own, which may have been mended since.
  bool WasAtFault(std::string_view id) const;
  // Whether some undelivered event has no id by which to know its row.
  bool any_nameless() const { return any_nameless_; }

  // What is wrong with continuity or the set-up, if anything.
  const absl::Status& doubt() const { return doubt_; }
  // Empty if there is no slot to look at.
  const Standing& standing() const { return standing_; }

 private:
  absl::Status FindInFlight(Connections& connections);
  absl::Status Peek(Connections& connections, Lsn until);
  absl::Status FindHeldBack(Connections& connections);

  bool polled_ = false;
  Standing standing_;
  absl::Status doubt_;
  absl::flat_hash_set<uint64_t> in_flight_;     // Hashes of ids, since a backlog can be long.
  absl::flat_hash_set<uint64_t> in_flight_to_;  // With topic and key, unless it has a fault.
  quarantine::ParkedIds parked_;
  bool any_nameless_ = false;
};

void Count(Outstanding::Reason reason, report::Unsent& unsent);

// Whether the server still has the events that the checkpoint knows to be parked. The checkpoint
// must be read first.
absl::Status CheckQuarantineKept(Connections& connections, const relay::ControlState& control);

// Whether all that is wrong is that the slot has been moved forward, so that it still streams
// everything after the gap.
bool OnlySlotMoved(const Standing& standing);

}  // namespace walpost::receipts
