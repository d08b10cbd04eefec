#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "outbox/mapper.h"
#include "pgoutput/messages.h"
#include "postgres/connection.h"

// What today's catalog says about the outbox tables.
namespace walpost::postgres {

struct OutboxTable {
  uint32_t oid = 0;
  std::string schema;
  std::string name;
  bool has_children = false;  // Partitions, or tables that inherit from it.
  bool partitioned = false;
  bool unlogged = false;
  bool has_replica_identity = false;

  // Its place in the configured publication, whatever operations that publishes.
  bool in_publication = false;
  uint32_t membership_oid = 0;
  bool published_as_ancestor = false;  // Its rows would arrive under another table's name.
  std::string row_filter;              // An SQL condition; empty if there is none.

  // If set, scans read this descendant alone, in place of the whole table. As SQL.
  std::string only;

  std::string Display() const { return schema + "." + name; }
  std::string Sql() const;
};

struct OutboxTables {
  std::vector<OutboxTable> found;  // None descends from another.
  // A ConfigError if a table that the configuration names does not exist, or none does.
  absl::Status missing;
};

absl::StatusOr<OutboxTables> FindOutboxTables(Connection& connection, const Config& config,
                                              const outbox::Mapper& mapper);

// The table's columns as they are now.
absl::StatusOr<outbox::TableShape> DescribeTable(Connection& connection, const OutboxTable& table);

// The columns that a Relation message lists, with what the catalog can add about them.
absl::StatusOr<std::vector<outbox::Column>> DescribeColumns(
    Connection& connection, uint32_t table_oid, std::span<const pgoutput::Attribute> attributes);

// Fails unless the columns that the publication sends are enough for the mapper. It leaves out
// generated columns, and those not in its column list.
absl::Status CheckStreamedColumns(Connection& connection, const OutboxTable& table,
                                  const std::string& publication, outbox::Mapper& mapper);

// The same for the columns that the configured source reads.
absl::Status CheckColumns(Connection& connection, const Config& config, const OutboxTable& table,
                          outbox::Mapper& mapper);

}  // namespace walpost::postgres
