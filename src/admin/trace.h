#pragma once

#include <string>

#include "admin/connections.h"
#include "walpost/report/history.pb.h"

namespace walpost::admin {

// Finds an event's row and its first record, or why it has none. Fails if nothing knows the id.
absl::StatusOr<report::TraceReport> Trace(Connections& connections, const std::string& id);

}  // namespace walpost::admin
