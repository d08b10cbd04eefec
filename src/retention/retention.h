#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "base/worker.h"
#include "command/wiring.h"
#include "config/provider.h"

namespace walpost::retention {

// Prunes in the background as the retention settings say, until the worker is destroyed. Null if
// they are off. A round that fails is logged, and never disturbs the relay.
absl::StatusOr<std::unique_ptr<Worker>> StartRetention(const ConfigProvider& provider,
                                                       const Wiring& wiring);

}  // namespace walpost::retention
