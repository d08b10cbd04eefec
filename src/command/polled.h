#pragma once

#include <cstdint>
#include <string>

#include "command/connections.h"
#include "postgres/poll/marked_table.h"

// What commands ask under source: poll, where a row is delivered once it is marked.
namespace walpost {

// The refusal of a command that works on the WAL.
absl::Status RequireWalSource(const Config& config);

absl::StatusOr<postgres::UnsentRows> ReadUnsent(Connections& connections,
                                                const relay::Orders& orders,
                                                const std::string& condition = "true");

// Looks until the rows written before `transaction` are marked or skipped. Gives false once
// `timeout` has passed.
absl::StatusOr<bool> AwaitMarked(Connections& connections, uint64_t transaction,
                                 absl::Duration timeout);

}  // namespace walpost
