#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "postgres/catalog.h"

// Archives, partitions and the quarantine hold the outbox's events, but PostgreSQL gives them none
// of its grants or policies. They are kept from every role that cannot read all of the outbox.
// `tables` are names quoted for SQL; one that does not exist is passed over.
namespace walpost::postgres {

// A table that is open to such a role.
struct OpenTable {
  std::string name;   // Quoted for SQL.
  std::string roles;  // Those that it is open to, as a list.
  std::string fix;    // The statements that close it.
  bool owned = false;

  // An AccessError that says all this.
  absl::Status Problem() const;
};

absl::StatusOr<std::vector<OpenTable>> FindOpenTables(Connection& connection,
                                                      std::span<const OutboxTable> outboxes,
                                                      const std::vector<std::string>& tables);

// Closes each table that it can, waiting only a moment for locks, and gives the first failure: an
// AccessError for a table that only another role can close.
absl::Status RestrictToOutboxReaders(Connection& connection, std::span<const OutboxTable> outboxes,
                                     const std::vector<std::string>& tables);
// The same, for all the outboxes of a configuration.
absl::Status RestrictToOutboxReaders(Connection& connection, const Config& config,
                                     const std::vector<std::string>& tables);

// The partitions that have the names which prune and sql/partitioned_outbox.sql give.
absl::StatusOr<std::vector<std::string>> OwnPartitions(Connection& connection,
                                                       const OutboxTable& outbox);

}  // namespace walpost::postgres
