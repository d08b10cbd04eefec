#include "postgres/marked_table.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"
#include "postgres/scan.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {
namespace {

// A lost mark is written again, so it need not wait for a disk or a standby. The planner must go
// straight to each row, whatever its statistics say.
constexpr char kMark[] = R"sql(
SET LOCAL synchronous_commit = off; SET LOCAL %s; SET LOCAL enable_seqscan = off;
SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
UPDATE %s marked SET %s
FROM unnest(%s::oid[], %s::tid[], %s::xid[], %s::text[])
  a(walpost_table, walpost_ctid, walpost_xmin, walpost_id)
WHERE marked.ctid = walpost_ctid AND marked.tableoid = walpost_table AND marked.xmin = walpost_xmin
  AND %s = walpost_id
RETURNING %s)sql";

constexpr const char* kIdIsUnique = R"sql(
SELECT FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL
  AND indkey::int2[] <@ ARRAY(SELECT attnum FROM pg_attribute
                              WHERE attrelid = $1 AND attname IN ($2, $3)))sql";

// A column depends on its own table if, and only if, it is part of the partition key.
constexpr const char* kMovesRows = R"sql(
SELECT EXISTS (SELECT FROM pg_partition_tree($1::oid) part
               JOIN pg_attribute a ON a.attrelid = part.relid AND a.attname = $2
               JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = a.attrelid
                 AND d.objsubid = a.attnum AND d.refobjid = a.attrelid AND d.deptype = 'i'),
       EXISTS (SELECT FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid
               WHERE i.indrelid = $1::oid AND i.indisprimary AND a.attname = $2
                 AND a.attnum = ANY (i.indkey)))sql";

std::string TextOf(const outbox::Column* column) {
  return column == nullptr ? "''"
                           : absl::StrFormat("coalesce(%s::text, '')", Identifier(column->name));
}

bool IsTime(const outbox::Column* column) {
  return column != nullptr && column->type_name.starts_with("timestamp");
}

std::string NamePrefix(const OutboxTable& table) { return "id " + table.Sql() + " "; }

// An id names a row if no other row has it, now or after this one is deleted.
absl::Status FindName(Connection& connection, const outbox::Column* id,
                      const outbox::Column* created, MarkedTable& marked) {
  const OutboxTable& table = marked.table;
  marked.name = marked.address;
  if (id == nullptr) return absl::OkStatus();
  marked.id_column = Identifier(id->name);
  if (id->type_name != "uuid") {
    if (!IsTime(created) || (table.has_children && !table.partitioned)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Result unique, connection.Query(kIdIsUnique, {absl::StrCat(table.oid),
                                                                         id->name, created->name}));
    if (unique.empty()) return absl::OkStatus();
  }
  const std::string time = IsTime(created) ? absl::StrFormat("date_part('epoch', %s.%s)",
                                                             table.Sql(), Identifier(created->name))
                                           : "0";
  marked.name = absl::StrFormat("coalesce(%s || %s::text || ' ' || %s.%s::text, %s)",
                                Literal(NamePrefix(table)), time, table.Sql(), marked.id_column,
                                marked.address);
  return absl::OkStatus();
}

std::string FirstOfOrder(const MarkedTable& marked) {
  return std::string(absl::StripSuffix(marked.order, ", ctid"));
}

absl::StatusOr<MarkedTable> Describe(Connection& connection, const Config& config,
                                     const OutboxTable& table, bool to_mark) {
  const OutboxConfig::Columns& names = config.outbox().columns();
  ASSIGN_OR_RETURN(const outbox::TableShape shape, DescribeTable(connection, table));
  MarkedTable marked{.table = table,
                     .id = TextOf(FindColumn(shape, names.id())),
                     .key = TextOf(FindColumn(shape, names.key())),
                     .order = ScanOrder(shape, config.outbox())};
  // It is also used inside subqueries.
  const outbox::Column* const id = FindColumn(shape, names.id());
  marked.address = absl::StrFormat(
      "(%1$s.tableoid || ' ' || %1$s.ctid::text || ' ' || %1$s.xmin::text || ' ' || %2$s)",
      table.Sql(),
      id == nullptr
          ? "''"
          : absl::StrFormat("coalesce(%s.%s::text, '')", table.Sql(), Identifier(id->name)));
  ASSIGN_OR_RETURN(marked.unsent, UnsentCondition(shape, names.sent()));
  const outbox::Column* const sent = FindColumn(shape, names.sent());
  if (!IsTime(sent) && sent->type_name != "bool") {
    return ConfigError("column %s of table %s is neither a timestamp nor a boolean",
                       Quoted(sent->name), Quoted(table.Display()))
        .Hint("Correct outbox.columns.sent.");
  }
  marked.assignment = Identifier(sent->name) + (IsTime(sent) ? " = now()" : " = true");
  const outbox::Column* const created = FindColumn(shape, names.created());
  marked.created = (IsTime(created) ? Identifier(created->name) : "NULL") + "::timestamptz";
  marked.unmarked = marked.unsent;
  if (config.source() == Config::POLL) RETURN_IF_ERROR(FindName(connection, id, created, marked));
  if (config.source() == Config::POLL && marked.order.empty()) {
    return ConfigError("nothing tells the order of the rows of table %s", Quoted(table.Display()))
        .Detail("Polling needs an integer id, or a column that says when a row was written.")
        .Hint("Name that column in outbox.columns.created.");
  }
  if (to_mark && config.source() == Config::WAL)
    RETURN_IF_ERROR(CheckMarksAreNoEvents(connection, config, table, sent->name));
  ASSIGN_OR_RETURN(const Result allowed,
                   connection.Query("SELECT has_column_privilege($1::oid, $2, 'UPDATE')",
                                    {absl::StrCat(table.oid), sent->name}));
  if (to_mark) RETURN_IF_ERROR(RequireEveryRow(connection, table, RowUse::kUpdate).status());
  if (!to_mark || allowed[0].Bool(0)) return marked;
  return AccessError("the role may not mark rows of table %s as sent", Quoted(table.Display()))
      .Hint("GRANT UPDATE (%s) ON %s to the role.", Identifier(sent->name), table.Sql());
}

}  // namespace

absl::Status CheckMarksAreNoEvents(Connection& connection, const Config& config,
                                   const OutboxTable& table, const std::string& marker) {
  ASSIGN_OR_RETURN(const Result keys,
                   connection.Query(kMovesRows, {absl::StrCat(table.oid), marker}));
  if (!keys[0].Bool(0) && !(keys[0].Bool(1) && config.outbox().send_key_changes()))
    return absl::OkStatus();
  return ConfigError("cannot use column %s of table %s as the sent marker: it is part of a %s key",
                     Quoted(marker), Quoted(table.Display()),
                     keys[0].Bool(0) ? "partition" : "primary")
      .Detail("Each mark would reach the stream as a new event.")
      .Hint("Remove outbox.columns.sent, or use source: poll.");
}

absl::StatusOr<std::vector<MarkedTable>> MarkedTable::FindAll(Connection& connection,
                                                              const Config& config,
                                                              const outbox::Mapper& mapper,
                                                              bool to_mark) {
  if (config.outbox().columns().sent().empty()) {
    return ConfigError("source: poll needs a column that marks a row as sent")
        .Hint(
            "Name a timestamp or boolean in outbox.columns.sent, and let the role update it. "
            "sql/sent_marker.sql adds one.");
  }
  ASSIGN_OR_RETURN(const OutboxTables tables, FindOutboxTables(connection, config, mapper));
  RETURN_IF_ERROR(tables.missing);
  std::vector<MarkedTable> all;
  for (const OutboxTable& table : tables.found) {
    ASSIGN_OR_RETURN(all.emplace_back(), Describe(connection, config, table, to_mark));
  }
  return all;
}

std::string MarkedTable::Waiting(const relay::Orders& orders) const {
  std::vector<std::string> any_version;
  std::vector<std::string> versions;
  for (const auto& [event_id, skip] : orders.skips) {
    if (!IsUtf8(event_id)) continue;
    if (skip.order.table().empty()) any_version.push_back(event_id);
    if (skip.order.table() == table.Display())
      versions.push_back(absl::StrCat(skip.order.row_version(), " ", event_id));
  }
  std::string waiting = unsent;
  const auto exclude = [&](const std::string& expression, const std::vector<std::string>& values) {
    if (values.empty()) return;
    absl::StrAppendFormat(&waiting, " AND %s <> ALL (%s::text[])", expression,
                          Literal(ArrayOf(values)));
  };
  exclude(id, any_version);
  exclude("xmin::text || ' ' || " + id, versions);
  return waiting;
}

absl::StatusOr<uint64_t> MarkedTable::Mark(Connection& connection,
                                           std::span<const std::string> addresses) const {
  if (addresses.empty()) return 0;
  ASSIGN_OR_RETURN(const std::string security, RequireEveryRow(connection, table, RowUse::kUpdate));
  std::array<std::string, 4> lists;
  for (const std::string& row : addresses) {
    size_t part = 0;
    for (const absl::string_view text : absl::StrSplit(row, absl::MaxSplits(' ', 3)))
      AppendElement(ToStd(text), lists.at(part++));
  }
  const auto array = [&](size_t part) { return Literal("{" + lists.at(part) + "}"); };
  ASSIGN_OR_RETURN(const Result result, connection.Query(absl::StrFormat(
                                            kMark, security, table.Sql(), assignment, array(0),
                                            array(1), array(2), array(3), id, unmarked)));
  // A trigger may have put the old value back.
  uint64_t count = 0;
  for (const Result::Row row : result) count += row.Bool(0) ? 0 : 1;
  return count;
}

absl::Status MarkedTable::MarkNamed(Connection& connection,
                                    std::span<const std::string> names) const {
  const std::string prefix = NamePrefix(table);
  std::vector<std::string> addresses;
  std::vector<std::string> ours;
  std::vector<std::string> ids;
  for (const std::string& given : names) {
    if (absl::ascii_isdigit(given.front())) addresses.push_back(given);
    if (!given.starts_with(prefix)) continue;
    ours.push_back(given);
    ids.push_back(given.substr(given.find(' ', prefix.size()) + 1));
  }
  RETURN_IF_ERROR(Mark(connection, addresses).status());
  if (ours.empty() || id_column.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string security, RequireEveryRow(connection, table, RowUse::kUpdate));
  return connection.Execute(absl::StrFormat(
      "SET LOCAL %s; UPDATE %s SET %s WHERE %s = ANY (%s) AND %s = ANY (%s::text[]) AND %s",
      security, table.Sql(), assignment, id_column, Literal(ArrayOf(ids)), name,
      Literal(ArrayOf(ours)), unmarked));
}

absl::StatusOr<Cutoff> Cutoff::Take(Connection& connection, std::span<const MarkedTable> tables) {
  Cutoff cutoff;
  ASSIGN_OR_RETURN(const Result next,
                   connection.Query("SELECT pg_snapshot_xmax(pg_current_snapshot())"));
  cutoff.transaction_ = next[0].Int(0);
  for (const MarkedTable& marked : tables) {
    ASSIGN_OR_RETURN(const Result last,
                     connection.Query(absl::StrFormat(
                         "SELECT %1$s%2$s AND %1$s IS NOT NULL ORDER BY 1 DESC LIMIT 1",
                         FirstOfOrder(marked), ScanSource(marked.table, marked.unsent))));
    if (!last.empty()) cutoff.last_[marked.table.Sql()] = last[0].Text(0);
  }
  return cutoff;
}

std::vector<MarkedTable> Cutoff::Narrow(std::vector<MarkedTable> tables) const {
  for (MarkedTable& marked : tables) {
    // An update or a rewrite makes an old row look new, but leaves its place in the order.
    const auto last = last_.find(marked.table.Sql());
    absl::StrAppendFormat(&marked.unsent, " AND (%s OR %s)", WrittenBefore(transaction_),
                          last == last_.end()
                              ? "false"
                              : absl::StrFormat("coalesce(%s <= %s, true)", FirstOfOrder(marked),
                                                Literal(last->second)));
  }
  return tables;
}

std::string WrittenBefore(uint64_t transaction) {
  return absl::StrFormat("age(xmin) > age('%d'::xid)", static_cast<uint32_t>(transaction));
}

absl::StatusOr<UnsentRows> FindUnsent(Connection& connection, std::span<const MarkedTable> tables,
                                      const relay::Orders& orders, const std::string& condition) {
  UnsentRows unsent_rows;
  for (const MarkedTable& marked : tables) {
    ASSIGN_OR_RETURN(const std::string security, RequireEveryRow(connection, marked.table));
    ASSIGN_OR_RETURN(
        const Result first,
        connection.Query(absl::StrFormat(
            "SET LOCAL %4$s; SELECT (1000 * (extract(epoch FROM now()) - "
            "extract(epoch FROM CASE WHEN isfinite(%1$s) THEN %1$s END)))::bigint"
            "%2$s ORDER BY %3$s LIMIT 1",
            marked.created, ScanSource(marked.table, marked.Waiting(orders) + " AND " + condition),
            marked.order.empty() ? "1" : marked.order, security)));
    if (first.empty()) continue;
    unsent_rows.any = true;
    if (first[0].IsNull(0)) continue;
    unsent_rows.age = std::max(unsent_rows.age.value_or(absl::ZeroDuration()),
                               absl::Milliseconds(first[0].Int(0)));
  }
  return unsent_rows;
}

}  // namespace walpost::postgres
