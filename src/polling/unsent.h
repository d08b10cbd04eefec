#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "command/connections.h"
#include "postgres/marked_table.h"

// Which rows wait for a poller: those that are neither marked, skipped nor parked.
namespace walpost::polling {

// The same tables, in which a parked row no longer counts as unsent.
absl::StatusOr<std::vector<postgres::MarkedTable>> WithoutParked(
    postgres::Connection& connection, const Config& config,
    std::vector<postgres::MarkedTable> tables);

absl::StatusOr<postgres::UnsentRows> ReadUnsent(Connections& connections,
                                                const relay::Orders& orders,
                                                const std::string& condition = "true");

// Looks until no row waits that was written before `transaction`. Gives false once `timeout` has
// passed.
absl::StatusOr<bool> AwaitMarked(Connections& connections, uint64_t transaction,
                                 absl::Duration timeout);

}  // namespace walpost::polling
