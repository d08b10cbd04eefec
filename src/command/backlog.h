#pragma once

#include <functional>

#include "command/connections.h"
#include "postgres/wal/peek.h"

namespace walpost {

// Shows `visit` the undelivered events that commit before `until`, as the relay would read them,
// until it gives false. It reads a temporary copy of the slot, so a relay may be running.
absl::Status PeekBacklog(Connections& connections, const Standing& standing, Lsn until,
                         absl::Duration timeout,
                         const std::function<bool(const postgres::PeekedEvent&)>& visit);

}  // namespace walpost
