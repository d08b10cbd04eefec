#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "outbox/mapper.h"
#include "postgres/catalog.h"

namespace walpost {
class OutboxConfig;
}

namespace walpost::postgres {

struct ScanOptions {
  std::string where;  // An SQL condition.
  bool ordered = true;
  std::vector<std::string> extra;  // SQL expressions to read beside each row.
  int limit = 0;                   // Zero for none.
  bool with_filtered = false;      // Also visit the rows that the configuration drops.
  bool ids_only = false;           // A record then has only its id and most of its receipt.
};

struct ScannedRow {
  const outbox::Record& record;
  const absl::Status& fault;  // Why the row cannot be sent, if it cannot.
  outbox::Row extra;
};

// The one way to read events from a table, in the connection's current snapshot and in bounded
// memory. It keeps to the publication's row filter. If `visit` fails, the connection cannot be used
// again.
class TableScan {
 public:
  using Visit = std::function<absl::Status(const ScannedRow&)>;

  // The connection and the mapper must outlive the result.
  static absl::StatusOr<std::unique_ptr<TableScan>> Prepare(
      Connection& connection, const OutboxTable& table, const outbox::TableShape& shape,
      const OutboxConfig& config, outbox::Mapper& mapper, ScanOptions options);

  absl::Status ReadAll(const Visit& visit) { return Run(Secured(query_), visit).status(); }
  // Inside a transaction, the rows can be read in parts, and by several cursors.
  absl::Status Declare(const std::string& cursor);
  // Passes over `skip` rows, then reads up to `count`. Gives how many it read.
  absl::StatusOr<size_t> Fetch(const std::string& cursor, size_t skip, size_t count,
                               const Visit& visit);

 private:
  TableScan(Connection& connection, ScanOptions options, std::string table)
      : connection_(connection), options_(std::move(options)), table_(std::move(table)) {}

  absl::StatusOr<size_t> Run(const std::string& sql, const Visit& visit);
  std::string Secured(const std::string& statement) const;
  absl::Status Read(const Result::Row& row, const Visit& visit);

  Connection& connection_;
  const ScanOptions options_;
  const std::string table_;
  const uint64_t table_hash_ = outbox::StableHash(table_);
  std::unique_ptr<outbox::Binding> binding_;
  std::string query_;
  std::string security_;
  std::vector<int> used_;  // For each field of the query, its cell.
  std::vector<pgoutput::Cell> cells_;
  std::vector<pgoutput::Cell> extra_;
  outbox::Record record_;
};

// Reads the whole of such a scan.
absl::Status ScanTable(Connection& connection, const OutboxTable& table, const OutboxConfig& config,
                       outbox::Mapper& mapper, const ScanOptions& options,
                       const TableScan::Visit& visit);

// " FROM ... WHERE ..." for the rows that such a scan reads, as for counting them.
std::string ScanSource(const OutboxTable& table, const std::string& where);

// By its exact name, or else in any letter case. Null if there is none.
const outbox::Column* FindColumn(const outbox::TableShape& shape, const std::string& name);

// The best that a table can tell of commit order, as an ORDER BY list; empty if only the rows'
// physical order is left.
std::string ScanOrder(const outbox::TableShape& shape, const OutboxConfig& config);

// The condition for rows whose marker, a timestamp or a boolean, is not set; empty with no marker.
absl::StatusOr<std::string> UnsentCondition(const outbox::TableShape& shape,
                                            const std::string& marker);

}  // namespace walpost::postgres
