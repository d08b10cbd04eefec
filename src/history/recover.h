#pragma once

#include <optional>

#include "command/connections.h"
#include "walpost/report/history.pb.h"

namespace walpost::history {

struct RecoverOptions {
  bool dry_run = false;
  bool new_cluster = false;  // This server takes the place of the checkpoint's.
  bool force = false;        // Carry on although events may be lost for good.
  bool unproven = false;     // Also send the rows that are older than the receipts.
  std::optional<absl::Time> since;
};

// Mends a break in continuity: sends the events that have no receipt, and leaves a slot that
// streams all later ones. The checkpoint shows the break until the very last step, so an
// interrupted run can only be repeated, never mistaken for a finished one.
absl::StatusOr<report::RecoverReport> Recover(Connections& connections,
                                              const RecoverOptions& options);

}  // namespace walpost::history
