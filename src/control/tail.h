#pragma once

#include <functional>

#include "command/connections.h"
#include "walpost/report/operations.pb.h"

namespace walpost::control {

// Shows `visit` each new event as it would be sent, until that gives false or the stop flag is
// raised. It reads a temporary slot of its own, and does not need Kafka.
absl::Status Tail(Connections& connections,
                  const std::function<bool(const report::TailedEvent&)>& visit);

}  // namespace walpost::control
