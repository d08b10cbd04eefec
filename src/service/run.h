#pragma once

#include "absl/status/status.h"
#include "base/wakeup.h"
#include "config/provider.h"

namespace walpost::service {

struct RunOptions {
  bool init = false;  // First create what is missing.
  bool create_table = false;
  bool until_caught_up = false;
};

// Wires the relay and its side work to the real servers, and drives it on this thread until it has
// an outcome.
absl::Status Run(const ConfigProvider& provider, const RunOptions& options, const StopFlag& stop);

}  // namespace walpost::service
