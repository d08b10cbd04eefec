#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "outbox/mapper.h"
#include "postgres/connection.h"
#include "relay/facts.h"

namespace walpost::postgres {

// The server, slot and publication as they are now, all but the timeline's history. It fails with
// a ConfigError where streaming would be impossible or harmful.
absl::StatusOr<relay::ServerFacts> InspectServer(Connection& connection, const Config& config,
                                                 const outbox::Mapper& mapper);

// The same with the descendants, and with that history, as the continuity rules need it. After a
// failover this takes a replication connection.
absl::StatusOr<relay::ServerFacts> InspectWithHistory(Connection& connection, const Config& config,
                                                      const outbox::Mapper& mapper,
                                                      const StopFlag& stop);

// A position such that every transaction visible by now commits before it, and which the stream
// will reach without further writes.
absl::StatusOr<Lsn> CaughtUpPosition(Connection& connection);

// Whether a client of this name may be chosen as a synchronous standby.
bool MayBeSynchronous(std::string_view synchronous_standby_names,
                      std::string_view application_name);

}  // namespace walpost::postgres
