#pragma once

#include <cstdint>
#include <functional>
#include <optional>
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

// A row must pass every part that is set.
struct RowFilter {
  std::optional<absl::Time> since;
  std::optional<absl::Time> until;  // Exclusive.
  std::vector<std::string> ids;
  std::vector<std::string> keys;
};

// The rows of one table that pass a filter.
struct Selection {
  postgres::OutboxTable table;
  outbox::TableShape shape;
  std::string where = "true";
  std::string created;  // The column's name, if there is one and it holds a time.
  std::string marked;   // The SQL condition for rows that are marked as sent.

  // SQL for the row as a JSON object, less one column.
  std::string RowAsJson(const std::string& without = "") const;
};

absl::StatusOr<std::vector<Selection>> SelectRows(Connections& connections,
                                                  const RowFilter& filter);

// A connection in a read-only transaction: with an exported snapshot, or else one taken now.
absl::StatusOr<postgres::Connection> OpenSnapshot(Connections& connections,
                                                  const std::string& exported = "");

absl::StatusOr<uint64_t> CountRows(postgres::Connection& snapshot,
                                   const std::vector<Selection>& selections);

struct SelectedRow {
  const outbox::Record& record;
  const absl::Status& fault;
  std::optional<absl::Time> created;
  bool marked = false;
  outbox::Row extra;
};

// postgres::ScanTable, where `options` may narrow the selection further.
absl::Status ScanSelection(Connections& connections, postgres::Connection& snapshot,
                           const Selection& selection, postgres::ScanOptions options,
                           const std::function<absl::Status(const SelectedRow&)>& visit);

}  // namespace walpost
