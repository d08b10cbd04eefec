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

absl::StatusOr<postgres::Cutoff> TakeCutoff(Connections& connections);

// With a cutoff, only of the rows before it.
absl::StatusOr<postgres::UnsentRows> ReadUnsent(Connections& connections,
                                                const relay::Orders& orders,
                                                const postgres::Cutoff* cutoff = nullptr);

// Looks until no row from before the cutoff waits. Gives false once `timeout` has passed.
absl::StatusOr<bool> AwaitMarked(Connections& connections, const postgres::Cutoff& cutoff,
                                 absl::Duration timeout);

}  // namespace walpost::polling
