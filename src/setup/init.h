#pragma once

#include <string>

#include "command/connections.h"
#include "walpost/report/setup.pb.h"

namespace walpost::setup {

struct InitOptions {
  bool create_table = false;
  bool dry_run = false;
  // Whether to start afresh after the slot was given up on purpose.
  bool revive = true;
  // Whether a destination other than Kafka may take a slot that has no checkpoint.
  bool adopt = false;
  // If set, the table's layout is recognised and the configuration is written to this file.
  std::string write_config_to;
};

// Creates what is missing, in the one order that loses nothing: table, publication, slot,
// checkpoint. It never papers over a break in continuity, and is safe to interrupt and to repeat.
absl::StatusOr<report::InitReport> Init(Connections& connections, const InitOptions& options);

}  // namespace walpost::setup
