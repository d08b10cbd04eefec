#pragma once

#include <string>

#include "command/connections.h"
#include "walpost/report/history.pb.h"

namespace walpost::history {

// Finds an event's row and its first record, or why it has none. Fails if nothing knows the id.
absl::StatusOr<report::TraceReport> Trace(Connections& connections, const std::string& id);

}  // namespace walpost::history
