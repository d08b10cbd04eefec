#pragma once

#include <functional>

#include "command/connections.h"
#include "postgres/wal/peek.h"

namespace walpost {

using VisitEvent = std::function<bool(const postgres::PeekedEvent&)>;

// Shows `visit` what the slot holds, as the relay would read it, until it gives false. It reads a
// temporary copy of the slot, so a relay may be running.
absl::Status PeekSlot(Connections& connections, const StreamFacts& stream,
                      const postgres::PeekOptions& options, const VisitEvent& visit);

// The same for the undelivered events that commit before `until`. Continuity must be intact.
absl::Status PeekBacklog(Connections& connections, const StreamFacts& stream, Lsn until,
                         absl::Duration timeout, const VisitEvent& visit);

}  // namespace walpost
