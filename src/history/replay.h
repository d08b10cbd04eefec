#pragma once

#include <cstdint>
#include <string>

#include "command/selection.h"
#include "walpost/report/history.pb.h"

namespace walpost::history {

struct ReplayOptions {
  RowFilter filter;
  std::string to_topic;  // Else each event goes where it went before.
  uint64_t rate = 0;     // Events a second; no limit if zero.
  bool dry_run = false;
};

// Sends delivered rows again. Those that the relay has yet to send are left to it, so that first
// deliveries stay in order.
absl::StatusOr<report::ReplayReport> Replay(Connections& connections, const ReplayOptions& options);

}  // namespace walpost::history
