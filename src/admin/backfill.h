#pragma once

#include <cstdint>
#include <string>

#include "admin/connections.h"

namespace walpost::admin {

// Whether the table holds a row that is not marked as sent by `marker`, which may be empty.
absl::StatusOr<bool> HasUnsentRows(postgres::Connection& connection,
                                   const postgres::OutboxTable& table, const std::string& marker);

// Creates the slot, and first sends every unsent row that it will not stream. The slot gets its
// name only once Kafka has them all, so an interrupted run leaves nothing that looks finished.
// Gives the number of rows sent.
absl::StatusOr<uint64_t> CreateSlotWithBackfill(Connections& connections,
                                                const std::string& marker);

// Creates the slot, and leaves older rows alone.
absl::Status CreateSlotAlone(Connections& connections);

}  // namespace walpost::admin
