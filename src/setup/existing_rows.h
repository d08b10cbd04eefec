#pragma once

#include <set>
#include <string>

#include "command/connections.h"

// Rows that are older than the slot, or than their table's place in the publication. `marker` names
// a column that says that a row was sent, and may be empty.
namespace walpost::setup {

absl::StatusOr<bool> HasUnsentRows(postgres::Connection& connection,
                                   const postgres::OutboxTable& table, const std::string& marker);

// Creates the slot, and deals with every row that it will not stream as postgres.existing_rows
// says. If they are to be sent, the slot gets its name only once Kafka has them all, so an
// interrupted run leaves nothing that looks finished. Gives the number sent.
absl::StatusOr<uint64_t> CreateSlotAndSettle(Connections& connections, const std::string& marker);

// The same for these tables, by OID, under a slot that exists.
absl::StatusOr<uint64_t> Settle(Connections& connections, const std::set<uint32_t>& tables,
                                const std::string& marker);

// Names one of these tables whose first rows are neither in the slot nor known to have been sent.
// Empty if there is none.
absl::StatusOr<std::string> FindTableWithOlderRows(Connections& connections,
                                                   const std::set<uint32_t>& tables,
                                                   const std::string& marker);

}  // namespace walpost::setup
