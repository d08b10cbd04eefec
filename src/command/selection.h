#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command/connections.h"
#include "postgres/scan.h"

// Choosing retained rows, for the commands that look into the past.
namespace walpost {

// Reads a date, a timestamp in any of PostgreSQL's spellings that starts with one, or a duration
// back from the server's now. Without a zone it is UTC. `flag` names it in errors.
absl::StatusOr<absl::Time> ResolveTime(Connections& connections, const std::string& flag,
                                       const std::string& typed);
absl::StatusOr<absl::Time> ServerNow(Connections& connections);

std::string TimeLiteral(absl::Time time);

// A row must pass every part that is set.
struct RowFilter {
  std::optional<absl::Time> since;
  std::optional<absl::Time> until;  // Exclusive.
  std::vector<std::string> ids;     // Each is ID or TABLE/ID.
  std::vector<std::string> keys;
};

// The rows of one table that pass a filter.
struct Selection {
  postgres::OutboxTable table;
  outbox::TableShape shape;
  std::string where = "true";
  std::string created;  // The column's name, if there is one and it holds a time.
  bool created_has_zone = false;
  bool is_only_table = false;
  absl::Time until = absl::InfiniteFuture();  // The filter's, as that column reads.
  std::string marked;                         // The SQL condition for rows that are marked as sent.

  // SQL for the row as a JSON object, less one column.
  std::string RowAsJson(const std::string& without = "") const;
};

absl::StatusOr<std::vector<Selection>> SelectRows(Connections& connections,
                                                  const RowFilter& filter);

// For whoever holds a snapshot on a second connection. DDL may wait for that while the first waits
// behind the DDL, which the server cannot see as a deadlock, and every writer would wait too.
absl::Status YieldToDdl(Connections& connections);

// A connection in a read-only transaction: with an exported snapshot, or else one taken now.
absl::StatusOr<postgres::Connection> OpenSnapshot(Connections& connections,
                                                  const std::string& exported = "");

absl::StatusOr<uint64_t> CountRows(postgres::Connection& snapshot,
                                   const std::vector<Selection>& selections);

// Fails if the id is that of rows in several tables. Gives whether it is that of any.
absl::StatusOr<bool> HasOneOwner(postgres::Connection& snapshot,
                                 const std::vector<Selection>& selections,
                                 const std::string& typed);

// The error for an id that these tables share.
absl::Status AmbiguousId(const std::string& typed, const std::set<std::string>& tables);

}  // namespace walpost
