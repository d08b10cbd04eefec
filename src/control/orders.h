#pragma once

#include <string>

#include "command/connections.h"
#include "walpost/report/operations.pb.h"

// Orders go to the checkpoint topic, where the relay and its standbys find them, now or later.
namespace walpost::control {

// Each then waits briefly for a running relay to obey.
absl::StatusOr<report::OrderReport> SetPaused(Connections& connections, bool paused,
                                              const std::string& reason);
// Refuses an id that is known not to be waiting. The relay still sends the event if it can.
absl::StatusOr<report::OrderReport> Skip(Connections& connections, const std::string& id,
                                         const std::string& reason);

}  // namespace walpost::control
