#include "postgres/scan.h"

#include <libpq-fe.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::postgres {

const outbox::Column* FindColumn(const outbox::TableShape& shape, const std::string& name) {
  auto found = std::ranges::find(shape.columns, name, &outbox::Column::name);
  if (found == shape.columns.end()) {
    found = std::ranges::find_if(shape.columns, [&](const outbox::Column& column) {
      return absl::EqualsIgnoreCase(column.name, name);
    });
  }
  return found == shape.columns.end() ? nullptr : &*found;
}

std::string ScanSource(const OutboxTable& table, const std::string& where) {
  return absl::StrFormat(" FROM %s WHERE (%s) AND (%s)", table.Sql(),
                         where.empty() ? "true" : where,
                         table.row_filter.empty() ? "true" : table.row_filter);
}

std::string ScanOrder(const outbox::TableShape& shape, const OutboxConfig& config) {
  // A serial is drawn at the insert, while now() is only when the transaction began.
  const outbox::Column* id = FindColumn(shape, config.columns().id());
  if (id != nullptr && (id->type_name == "int8" || id->type_name == "int4"))
    return Identifier(id->name);
  const outbox::Column* created = FindColumn(shape, config.columns().created());
  return created == nullptr ? "" : Identifier(created->name) + ", ctid";
}

absl::StatusOr<std::string> UnsentCondition(const outbox::TableShape& shape,
                                            const std::string& marker) {
  if (marker.empty()) return "";
  const outbox::Column* column = FindColumn(shape, marker);
  if (column == nullptr) {
    return ConfigError("table %s has no column %s", Quoted(shape.schema + "." + shape.name),
                       Quoted(marker))
        .Hint("Correct outbox.columns.sent.");
  }
  if (column->type_name != "bool") return Identifier(column->name) + " IS NULL";
  // The plain form is the one that a partial index is written in.
  return column->not_null ? "NOT " + Identifier(column->name)
                          : Identifier(column->name) + " IS NOT TRUE";
}

absl::Status ScanTable(Connection& connection, const OutboxTable& table, const OutboxConfig& config,
                       outbox::Mapper& mapper, const ScanOptions& options,
                       const std::function<absl::Status(const ScannedRow&)>& visit) {
  ASSIGN_OR_RETURN(const outbox::TableShape shape, DescribeTable(connection, table));
  ASSIGN_OR_RETURN(const std::unique_ptr<outbox::Binding> binding, mapper.Bind(shape));
  const std::vector<int>& used = binding->used_columns();
  std::vector<std::string> list;
  list.reserve(used.size() + options.extra.size());
  for (const int index : used) list.push_back(Identifier(shape.columns[index].name));
  list.insert(list.end(), options.extra.begin(), options.extra.end());
  const std::string order = options.ordered ? ScanOrder(shape, config) : "";

  ASSIGN_OR_RETURN(const std::string security, RequireEveryRow(connection, table));
  // Physical order holds only for one process reading from the table's start.
  RETURN_IF_ERROR(
      connection.Execute("SET synchronize_seqscans = off; SET max_parallel_workers_per_gather = 0; "
                         "SET " +
                         security));
  const absl::Cleanup restore = [&, timeout = connection.timeout()] {
    connection.set_timeout(timeout);
  };
  connection.set_timeout(absl::InfiniteDuration());
  RETURN_IF_ERROR(
      connection.Send("SELECT " + absl::StrJoin(list, ", ") + ScanSource(table, options.where) +
                          (order.empty() ? "" : " ORDER BY " + order) +
                          (options.limit == 0 ? "" : absl::StrFormat(" LIMIT %d", options.limit)),
                      options.parameters));
  PQsetSingleRowMode(connection.get());

  std::vector<pgoutput::Cell> cells(shape.columns.size());
  std::vector<pgoutput::Cell> extra(options.extra.size());
  outbox::Record record;
  while (true) {
    ASSIGN_OR_RETURN(const Result result, connection.ReceiveOne());
    // Left off, it would refuse the next table even to a role whose policy shows it every row.
    if (result.get() == nullptr) return connection.Execute("SET row_security = on");
    for (const Result::Row row : result) {
      int field = 0;
      for (const int index : used) cells[index] = row.Cell(field++);
      for (pgoutput::Cell& cell : extra) cell = row.Cell(field++);
      // A row does not know when it was committed, and an old timestamp could expire on arrival.
      const absl::Status fault = binding->Map(cells, outbox::Origin{absl::Now()}, record);
      if (!fault.ok() || !record.filtered || options.with_filtered)
        RETURN_IF_ERROR(visit({record, fault, extra}));
    }
  }
}

}  // namespace walpost::postgres
