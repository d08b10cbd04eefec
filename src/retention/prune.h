#pragma once

#include "retention/budget.h"
#include "retention/remover.h"

namespace walpost::retention {

struct PruneOptions {
  absl::Duration older_than;
  ArchiveOptions archive;
  bool dry_run = false;
  // Also removes rows from before this for which no evidence is left.
  std::optional<absl::Time> unproven_before;
  // For rounds beside the relay, which never read the slot, and search Kafka only within this.
  Budget* routine = nullptr;
};

// Removes rows that are old enough and have a receipt, and on a table that is partitioned by date
// creates the coming partitions. It removes nothing while continuity is in doubt, and fails with
// InUse while another prune runs. `connections` must not be used for anything else afterwards.
absl::StatusOr<report::PruneReport> Prune(Connections& connections, const PruneOptions& options);

}  // namespace walpost::retention
