#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "postgres/catalog.h"
#include "relay/facts.h"

namespace walpost::postgres {

// An outbox table with a sent marker, as pieces of SQL.
struct MarkedTable {
  // Fails unless every outbox has the marker, and, with `to_mark`, the role may set it.
  // Polling also needs an order.
  static absl::StatusOr<std::vector<MarkedTable>> FindAll(Connection& connection,
                                                          const Config& config,
                                                          const outbox::Mapper& mapper,
                                                          bool to_mark = true);

  // The condition for rows that are neither marked nor skipped.
  std::string Waiting(const relay::Orders& orders) const;
  // Marks the rows in one transaction. Gives their number.
  absl::StatusOr<uint64_t> Mark(Connection& connection,
                                std::span<const std::string> addresses) const;
  // The same for rows that are given by `name`. Names of other tables' rows are passed over.
  absl::Status MarkNamed(Connection& connection, std::span<const std::string> names) const;

  OutboxTable table;
  std::string unsent;   // A condition.
  std::string id;       // As text, never NULL.
  std::string key;      // Likewise.
  std::string created;  // A timestamptz, or NULL.
  std::string order;    // As ScanOrder gives it.
  std::string assignment;
  // Names one version of one row. Its id guards against a rewrite of the table, which moves rows.
  std::string address;
  // Names a row through updates and rewrites, if its id is enough for that. Else it is the address.
  std::string name;
  std::string id_column;  // Empty if there is none.
  std::string unmarked;   // `unsent`, before anybody narrowed it.
};

// Fails if setting this column would move a row, which PostgreSQL publishes as an insert.
absl::Status CheckMarksAreNoEvents(Connection& connection, const Config& config,
                                   const OutboxTable& table, const std::string& marker);

// The condition for rows last written before a transaction, which holds good for 2^31 transactions.
std::string WrittenBefore(uint64_t transaction);

// The rows that are there at one moment.
class Cutoff {
 public:
  static absl::StatusOr<Cutoff> Take(Connection& connection, std::span<const MarkedTable> tables);

  // The same tables, in which later rows no longer count as unsent.
  std::vector<MarkedTable> Narrow(std::vector<MarkedTable> tables) const;

 private:
  uint64_t transaction_ = 0;
  std::map<std::string, std::string> last_;  // By table, the last unsent row's place in the order.
};

struct UnsentRows {
  bool any = false;
  std::optional<absl::Duration> age;  // Of the oldest, if a column tells it.
};

// The waiting rows that meet `condition`.
absl::StatusOr<UnsentRows> FindUnsent(Connection& connection, std::span<const MarkedTable> tables,
                                      const relay::Orders& orders,
                                      const std::string& condition = "true");

}  // namespace walpost::postgres
