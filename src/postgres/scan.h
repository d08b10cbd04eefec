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
  std::string where;  // An SQL condition, which may use $1 and so on.
  Connection::Parameters parameters;
  bool ordered = true;
  std::vector<std::string> extra;  // SQL expressions to read beside each row.
  int limit = 0;                   // Zero for none.
  bool with_filtered = false;      // Also visit the rows that the configuration drops.
};

struct ScannedRow {
  const outbox::Record& record;
  const absl::Status& fault;  // Why the row cannot be sent, if it cannot.
  outbox::Row extra;
};

// The one way to read events from a table, in the connection's current snapshot and in bounded
// memory. It keeps to the publication's row filter, and leaves out rows that the configuration
// drops. If `visit` fails, the connection cannot be used again.
absl::Status ScanTable(Connection& connection, const OutboxTable& table, const OutboxConfig& config,
                       outbox::Mapper& mapper, const ScanOptions& options,
                       const std::function<absl::Status(const ScannedRow&)>& visit);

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
