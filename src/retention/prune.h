#pragma once

#include "retention/remover.h"

namespace walpost::retention {

struct PruneOptions {
  absl::Duration older_than;
  ArchiveOptions archive;
  bool dry_run = false;
  bool routine = false;  // With no row to remove, continuity is not looked at.
};

// Removes rows that are both old enough and delivered, and on a table that is partitioned by date
// creates the coming partitions. It removes nothing while continuity is in doubt, and fails with
// InUse while another prune runs. `connections` must not be used for anything else afterwards.
absl::StatusOr<report::PruneReport> Prune(Connections& connections, const PruneOptions& options);

}  // namespace walpost::retention
