#include "postgres/scan.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "outbox/column_finder.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::postgres {
namespace {

enum IdField : uint8_t { kId, kCreated, kKey, kPayload };

// The fields of an ids_only scan. A row without an id goes by its contents.
std::vector<std::string> IdColumns(const outbox::TableShape& shape,
                                   const OutboxConfig::Columns& names) {
  const auto sql = [&](const std::string& name) {
    const format::Column* const column = FindColumn(shape, name);
    return column == nullptr ? "NULL" : Identifier(column->name);
  };
  const auto if_nameless = [&](const std::string& name) {
    return absl::StrFormat("CASE WHEN %s IS NULL THEN %s END", sql(names.id()), sql(name));
  };
  return {sql(names.id()), sql(names.created()), if_nameless(names.key()),
          if_nameless(names.payload())};
}

}  // namespace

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
  return absl::StrFormat(
      " FROM %s WHERE (%s) AND (%s)", table.only.empty() ? table.Sql() : "ONLY " + table.only,
      where.empty() ? "true" : where, table.row_filter.empty() ? "true" : table.row_filter);
}

std::string ScanOrder(const outbox::TableShape& shape, const OutboxConfig& config) {
  // A serial is drawn at the insert, while now() is only when the transaction began.
  const outbox::Column* id = FindColumn(shape, config.columns().id());
  if (id != nullptr &&
      (id->type_name == "int8" || id->type_name == "int4" || id->type_name == "int2"))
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

absl::StatusOr<std::unique_ptr<TableScan>> TableScan::Prepare(
    Connection& connection, const OutboxTable& table, const outbox::TableShape& shape,
    const OutboxConfig& config, outbox::Mapper& mapper, ScanOptions options) {
  std::unique_ptr<TableScan> scan(new TableScan(connection, std::move(options), table.Display()));
  const ScanOptions& wanted = scan->options_;
  ASSIGN_OR_RETURN(scan->binding_, mapper.Bind(shape));
  std::vector<std::string> list;
  if (wanted.ids_only) {
    list = IdColumns(shape, config.columns());
    scan->used_ = {kId, kCreated, kKey, kPayload};
  } else {
    scan->used_ = scan->binding_->used_columns();
    for (const int index : scan->used_) list.push_back(Identifier(shape.columns[index].name));
  }
  scan->cells_.resize(std::max(shape.columns.size(), list.size()));
  scan->extra_.resize(wanted.extra.size());
  list.insert(list.end(), wanted.extra.begin(), wanted.extra.end());
  const std::string order = wanted.ordered ? ScanOrder(shape, config) : "";
  scan->query_ = "SELECT " + absl::StrJoin(list, ", ") + ScanSource(table, wanted.where) +
                 (order.empty() ? "" : " ORDER BY " + order) +
                 (wanted.limit == 0 ? "" : absl::StrFormat(" LIMIT %d", wanted.limit));
  ASSIGN_OR_RETURN(scan->security_, RequireEveryRow(connection, table));
  // Physical order holds only for one process reading from the table's start.
  RETURN_IF_ERROR(
      connection.Execute("SET synchronize_seqscans = off; SET max_parallel_workers_per_gather = 0; "
                         "SET cursor_tuple_fraction = 1"));
  return scan;
}

// Left off, row security would refuse the next table even to a role that may see all of it.
std::string TableScan::Secured(const std::string& statement) const {
  return "SET LOCAL " + security_ + "; " + statement + "; SET LOCAL row_security = on";
}

absl::Status TableScan::Declare(const std::string& cursor) {
  return Run(Secured("DECLARE " + cursor + " NO SCROLL CURSOR FOR " + query_), {}).status();
}

absl::StatusOr<size_t> TableScan::Fetch(const std::string& cursor, size_t skip, size_t count,
                                        const Visit& visit) {
  // The server gathers the whole of a FETCH before it sends any.
  constexpr size_t kRowsPerFetch = 1000;
  std::string sql = skip == 0 ? "" : absl::StrFormat("MOVE %d IN %s;", skip, cursor);
  for (size_t asked = 0; asked < count; asked += kRowsPerFetch)
    absl::StrAppendFormat(&sql, "FETCH %d IN %s;", std::min(kRowsPerFetch, count - asked), cursor);
  return Run(sql, visit);
}

absl::StatusOr<size_t> TableScan::Run(const std::string& sql, const Visit& visit) {
  const absl::Cleanup restore = [&, timeout = connection_.timeout()] {
    connection_.set_timeout(timeout);
  };
  connection_.set_timeout(absl::InfiniteDuration());
  RETURN_IF_ERROR(connection_.Send(sql));
  // A FETCH of ids is small, and quicker to take whole.
  if (!options_.ids_only) connection_.ReceiveRowByRow();
  for (size_t count = 0;;) {
    ASSIGN_OR_RETURN(const Result result, connection_.ReceiveOne());
    if (result.get() == nullptr) return count;
    for (const Result::Row row : result) RETURN_IF_ERROR(Read(row, visit));
    count += result.size();
  }
}

absl::Status TableScan::Read(const Result::Row& row, const Visit& visit) {
  int field = 0;
  for (const int index : used_) cells_[index] = row.Cell(field++);
  for (pgoutput::Cell& cell : extra_) cell = row.Cell(field++);
  if (options_.ids_only) {
    const auto text = [&](int index) { return outbox::TextAt(cells_, index); };
    record_.id = cells_[kId].bytes;
    record_.table = table_;
    record_.receipt =
        record_.id.empty()
            ? outbox::Receipt::Of(table_hash_, "", text(kKey), text(kPayload), text(kCreated))
            : outbox::Receipt::OfId(table_hash_, record_.id, text(kCreated));
    return visit({record_, absl::OkStatus(), extra_});
  }
  // A row does not know when it was committed, and an old timestamp could expire on arrival.
  const absl::Status fault = binding_->Map(cells_, outbox::Commit{absl::Now()}, record_);
  if (fault.ok() && record_.filtered && !options_.with_filtered) return absl::OkStatus();
  return visit({record_, fault, extra_});
}

absl::Status ScanTable(Connection& connection, const OutboxTable& table, const OutboxConfig& config,
                       outbox::Mapper& mapper, const ScanOptions& options,
                       const TableScan::Visit& visit) {
  ASSIGN_OR_RETURN(const outbox::TableShape shape, DescribeTable(connection, table));
  ASSIGN_OR_RETURN(const std::unique_ptr<TableScan> scan,
                   TableScan::Prepare(connection, table, shape, config, mapper, options));
  return scan->ReadAll(visit);
}

}  // namespace walpost::postgres
