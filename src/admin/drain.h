#pragma once

#include "admin/connections.h"
#include "walpost/report/operations.pb.h"

namespace walpost::admin {

// Waits until Kafka has everything committed so far. The error says what is in the way.
absl::StatusOr<report::DrainReport> Drain(Connections& connections, absl::Duration timeout);

}  // namespace walpost::admin
