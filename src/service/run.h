#pragma once

#include "absl/status/status.h"
#include "base/wakeup.h"
#include "config/provider.h"

namespace walpost::service {

struct RunOptions {
  bool until_caught_up = false;
};

// Wires the relay to the real servers, and drives it on this thread until it has an outcome.
absl::Status RunRelay(const ConfigProvider& provider, const RunOptions& options,
                      const StopFlag& stop);

}  // namespace walpost::service
