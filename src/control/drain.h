#pragma once

#include "command/connections.h"
#include "walpost/report/operations.pb.h"

namespace walpost::control {

// Waits until Kafka has everything committed so far. The error says what is in the way.
absl::StatusOr<report::DrainReport> Drain(Connections& connections, absl::Duration timeout);

}  // namespace walpost::control
