#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "postgres/connection.h"
#include "postgres/marked_table.h"
#include "postgres/row_security.h"
#include "relay/quarantine_store.h"

namespace walpost {
class Config;
}

// What is in the quarantine table. The slot has passed these events, but they are not delivered.
namespace walpost::quarantine {

// The tables of sql/quarantine.sql under their configured names, quoted for SQL.
struct QuarantineTables {
  static absl::StatusOr<QuarantineTables> Of(const Config& config);

  // Fails if row-level security is in the way of that use.
  absl::StatusOr<bool> Exist(postgres::Connection& connection,
                             postgres::RowUse use = postgres::RowUse::kRead) const;
  // Fails unless this role may use the tables, or else create them.
  absl::Status CheckRights(postgres::Connection& connection) const;
  // Whether this role can see which polled rows are parked. A table of 0.1.0 has no column for
  // them.
  absl::StatusOr<bool> ShowPolledRows(postgres::Connection& connection) const;
  // The SQL condition that the row whose name is this expression is parked.
  std::string HoldsRow(const std::string& relay, const std::string& name) const;
  // Deletes a relay's events, and marks their rows in the `polled` tables. Call it in a
  // transaction. Gives how many there were.
  absl::StatusOr<uint64_t> Remove(postgres::Connection& connection, const std::string& relay,
                                  std::span<const relay::Position> positions,
                                  std::span<const postgres::MarkedTable> polled) const;
  // `sql` with these names for {events} and {marks}.
  std::string Fill(const std::string& sql) const;

  std::string events;
  std::string marks;
};

// These tell of this relay's events, and take a missing table for an empty one.

// Shows `visit` the id, table and receipt of each, and whether it has a problem, in bounded memory.
absl::Status ForEachParked(postgres::Connection& connection, const Config& config,
                           const std::function<void(const relay::ParkedEvent&)>& visit);
// What the last parking left for the checkpoint.
absl::StatusOr<Lsn> ReadParkedMark(postgres::Connection& connection, const Config& config);
// The latest event's position; zero if there is none.
absl::StatusOr<Lsn> LastParked(postgres::Connection& connection, const Config& config);
absl::StatusOr<uint64_t> CountParked(postgres::Connection& connection, const Config& config);

}  // namespace walpost::quarantine
