#pragma once

#include "absl/status/status.h"
#include "postgres/connection.h"
#include "relay/facts.h"

namespace walpost {
class Config;
}

namespace walpost::postgres {

// Fills in the relations and the deleted rows of the outboxes that `server` lists.
absl::Status InspectDescendants(Connection& connection, const Config& config,
                                relay::ServerFacts& server);

}  // namespace walpost::postgres
