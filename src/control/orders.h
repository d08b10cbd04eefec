#pragma once

#include <string>

#include "command/connections.h"
#include "walpost/report/operations.pb.h"

// Orders go to the checkpoint topic, where the relay and its standbys find them, now or later.
namespace walpost::control {

// Each then waits briefly for a running relay to obey.
absl::StatusOr<report::OrderReport> SetPaused(Connections& connections, bool paused,
                                              const std::string& reason);
// Takes ID or TABLE/ID. Refuses one that is ambiguous, or known not to be waiting. The relay still
// sends the event if it can.
absl::StatusOr<report::OrderReport> Skip(Connections& connections, const std::string& id,
                                         const std::string& reason);

// Says whether the changes of the relation with this OID are events. `outbox` is empty if they are
// not; it may be left unset where there is only one.
absl::StatusOr<report::OrderReport> Decide(Connections& connections, uint32_t oid,
                                           const std::optional<std::string>& outbox);

}  // namespace walpost::control
