#pragma once

#include <cstdint>
#include <string>

#include "command/connections.h"
#include "walpost/report/switch.pb.h"

namespace walpost::debezium {

struct DiffOptions {
  std::string connect_url;
  // Collecting events ends with either of these.
  absl::Duration watch_for;
  uint64_t events = 0;
  // How long Debezium then has to deliver them.
  absl::Duration timeout;
};

// Shadows a running Debezium through a temporary slot, and compares the records that walpost would
// send with those that turn up in Kafka. Produces nothing.
absl::StatusOr<report::DiffReport> Diff(Connections& connections, const DiffOptions& options);

}  // namespace walpost::debezium
