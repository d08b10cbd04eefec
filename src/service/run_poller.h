#pragma once

#include "service/run.h"

namespace walpost::service {

// RunRelay for source: poll.
absl::Status RunPoller(const ConfigProvider& provider, const RunOptions& options,
                       const StopFlag& stop);

}  // namespace walpost::service
