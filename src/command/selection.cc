#include "command/selection.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/created_zone.h"
#include "format/pg_text.h"
#include "outbox/event_name.h"
#include "postgres/errors.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"

namespace walpost {
namespace {

using postgres::Connection;
using postgres::Identifier;

bool IsBadValue(const absl::Status& status) { return postgres::SqlState(status).starts_with("22"); }

// 01/02/2027 is another day in Europe than in America, so the year must come first.
bool IsUnambiguous(const std::string& text) {
  return text == "now" || text == "today" || text == "yesterday" ||
         (text.size() > 4 && std::all_of(text.begin(), text.begin() + 4, absl::ascii_isdigit));
}

absl::Status NoSuchColumn(const Selection& selection, const std::string& name, const char* key) {
  return ConfigError("table %s has no column %s", Quoted(selection.table.Display()), Quoted(name))
      .Hint("Correct outbox.columns.%s.", key);
}

absl::Status NarrowByTime(Connections& connections, const RowFilter& filter, Selection& selection) {
  const std::string& name = connections.config().outbox().columns().created();
  const outbox::Column* column = postgres::FindColumn(selection.shape, name);
  if (column != nullptr &&
      (format::oid::IsTimestamp(column->type_oid) || column->type_oid == format::oid::kDate)) {
    selection.created = column->name;
    selection.created_has_zone = column->type_oid == format::oid::kTimestamptz;
  }
  if (!filter.since && !filter.until) return absl::OkStatus();
  if (name.empty()) {
    return ConfigError("cannot choose rows by time: outbox.columns.created is not set")
        .Hint("Set it to the column that tells when a row was written, such as created_at.");
  }
  if (column == nullptr) return NoSuchColumn(selection, name, "created");
  if (selection.created.empty()) {
    return ConfigError("column %s is of type %s, so it does not tell when a row was created",
                       Quoted(name), column->type_name)
        .Hint("Name a timestamp column in outbox.columns.created.");
  }
  const std::string condition = " AND " + Identifier(column->name);
  if (filter.since) {
    ASSIGN_OR_RETURN(const absl::Time since,
                     ReadingAt(connections, selection.table, *column, *filter.since));
    selection.where += condition + " >= " + TimeLiteral(since);
  }
  if (filter.until) {
    ASSIGN_OR_RETURN(selection.until,
                     ReadingAt(connections, selection.table, *column, *filter.until));
    selection.where += condition + " < " + TimeLiteral(selection.until);
  }
  return absl::OkStatus();
}

// Those of the typed ids that may be this table's, less its name.
std::vector<std::string> IdsIn(const postgres::OutboxTable& table,
                               const std::vector<postgres::OutboxTable>& tables,
                               const std::vector<std::string>& typed_ids) {
  std::vector<std::string> ids;
  for (const std::string& typed : typed_ids) {
    const auto is_named = [&](const postgres::OutboxTable& other) {
      return outbox::IdAfterTable(typed, other.Display()).has_value();
    };
    if (const auto id = outbox::IdAfterTable(typed, table.Display())) {
      ids.emplace_back(*id);
    } else if (typed.find('/') == std::string::npos || std::ranges::none_of(tables, is_named)) {
      ids.push_back(typed);
    }
  }
  return ids;
}

// Compares in the column's own type, so that an index serves and any spelling of a value matches.
absl::Status NarrowByValue(Connection& connection, const std::string& name, const char* key,
                           const std::vector<std::string>& values, Selection& selection) {
  if (values.empty()) return absl::OkStatus();
  const outbox::Column* column = postgres::FindColumn(selection.shape, name);
  if (column == nullptr) return NoSuchColumn(selection, name, key);
  std::vector<std::string> choices = {"false"};
  for (const std::string& value : values) {
    std::string equals = Identifier(column->name) + " = " + postgres::Literal(value);
    const absl::Status fits =
        connection.Execute("SELECT" + postgres::ScanSource(selection.table, equals) + " LIMIT 0");
    if (IsBadValue(fits)) continue;
    RETURN_IF_ERROR(fits);
    choices.push_back(std::move(equals));
  }
  selection.where += " AND (" + absl::StrJoin(choices, " OR ") + ")";
  return absl::OkStatus();
}

// By outbox, the condition that its children's own row filters set. Those came with PostgreSQL 15.
absl::StatusOr<std::map<uint32_t, std::string>> ChildFilters(Connection& connection,
                                                             const Config& config) {
  std::map<uint32_t, std::string> filters;
  if (connection.server_version() < 150000) return filters;
  ASSIGN_OR_RETURN(const postgres::Result rows,
                   connection.Query(R"sql(
      WITH RECURSIVE up(oid, child, filter) AS (
        SELECT prrelid, prrelid, pg_get_expr(prqual, prrelid)
        FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid JOIN pg_class c ON c.oid = prrelid
        WHERE pubname = $1 AND prqual IS NOT NULL AND NOT (relispartition AND pubviaroot)
        UNION SELECT inhparent, child, filter FROM pg_inherits JOIN up ON inhrelid = up.oid)
      SELECT oid, child, filter FROM up WHERE oid <> child)sql",
                                    {config.postgres().publication()}));
  for (const postgres::Result::Row row : rows)
    filters[row.Oid(0)] += " AND (tableoid <> " + row.Text(1) + " OR " + row.Text(2) + ")";
  return filters;
}

}  // namespace

std::string TimeLiteral(absl::Time time) {
  time = std::max(time, absl::FromCivil(absl::CivilDay(1, 1, 1), absl::UTCTimeZone()));
  return absl::FormatTime("'%E4Y-%m-%d %H:%M:%E6S+00'::timestamptz", time, absl::UTCTimeZone());
}

absl::StatusOr<absl::Time> ServerNow(Connections& connections) {
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const postgres::Result now, connection->Query("SELECT now()"));
  return format::ParseTimestamp(now[0].View(0)).value_or(absl::UnixEpoch());
}

absl::StatusOr<absl::Time> ResolveTime(Connections& connections, const std::string& flag,
                                       const std::string& typed) {
  const std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(typed));
  if (const auto ago = ParseDuration(ToStd(absl::StripSuffix(text, " ago")))) {
    ASSIGN_OR_RETURN(const absl::Time now, ServerNow(connections));
    return now - *ago;
  }
  if (IsUnambiguous(text)) {
    ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
    const absl::StatusOr<postgres::Result> read =
        connection->Query("SELECT $1::timestamptz", {text});
    if (!IsBadValue(read.status())) {
      RETURN_IF_ERROR(read.status());
      if (const auto time = format::ParseTimestamp((*read)[0].View(0))) return *time;
    }
  }
  return ConfigError("%s %s is not a time", flag, Quoted(typed))
      .Hint(
          "Write a date (2026-03-14), a timestamp (\"2026-03-14 09:30+01\", 2026-03-14T08:30:00Z) "
          "or a duration back from now (90m, 7d).");
}

std::string Selection::RowAsJson(const std::string& without) const {
  const outbox::Column* left_out = postgres::FindColumn(shape, without);
  std::vector<std::string> names;
  for (const outbox::Column& column : shape.columns) {
    if (&column != left_out) names.push_back(Identifier(column.name));
  }
  return "(SELECT row_to_json(r.*) FROM (SELECT " + absl::StrJoin(names, ", ") + ") r)";
}

absl::StatusOr<std::vector<Selection>> SelectRows(Connections& connections,
                                                  const RowFilter& filter) {
  const OutboxConfig::Columns& names = connections.config().outbox().columns();
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const std::vector<postgres::OutboxTable> tables, connections.Tables());
  std::map<uint32_t, std::string> filters;
  if (connections.config().source() != Config::POLL) {
    ASSIGN_OR_RETURN(filters, ChildFilters(*connection, connections.config()));
  }
  std::vector<Selection> selections;
  for (const postgres::OutboxTable& table : tables) {
    Selection& selection = selections.emplace_back();
    selection.table = table;
    selection.is_only_table = tables.size() == 1;
    ASSIGN_OR_RETURN(selection.shape, postgres::DescribeTable(*connection, selection.table));
    ASSIGN_OR_RETURN(const std::string unsent,
                     postgres::UnsentCondition(selection.shape, names.sent()));
    selection.marked = unsent.empty() ? "false" : "NOT (" + unsent + ")";
    RETURN_IF_ERROR(NarrowByTime(connections, filter, selection));
    const std::vector<std::string> ids = IdsIn(table, tables, filter.ids);
    if (ids.empty() && !filter.ids.empty()) selection.where = "false";
    selection.where += filters[table.oid];
    RETURN_IF_ERROR(NarrowByValue(*connection, names.id(), "id", ids, selection));
    RETURN_IF_ERROR(NarrowByValue(*connection, names.key(), "key", filter.keys, selection));
  }
  return selections;
}

absl::Status YieldToDdl(Connections& connections) {
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  return connection->Execute("SET lock_timeout = '1s'");
}

absl::StatusOr<Connection> OpenSnapshot(Connections& connections, const std::string& exported) {
  RETURN_IF_ERROR(YieldToDdl(connections));
  ASSIGN_OR_RETURN(Connection snapshot,
                   Connection::Open(connections.config().postgres(), connections.stop()));
  snapshot.set_timeout(absl::InfiniteDuration());
  RETURN_IF_ERROR(snapshot.Execute(
      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; " +
      (exported.empty() ? "SELECT" : "SET TRANSACTION SNAPSHOT " + postgres::Literal(exported))));
  // Counting rows for a progress bar must not take the application's cores.
  RETURN_IF_ERROR(snapshot.Execute("SET max_parallel_workers_per_gather = 0"));
  return snapshot;
}

absl::StatusOr<uint64_t> CountRows(Connection& snapshot, const std::vector<Selection>& selections) {
  uint64_t total = 0;
  for (const Selection& selection : selections) {
    RETURN_IF_ERROR(postgres::RequireEveryRow(snapshot, selection.table).status());
    ASSIGN_OR_RETURN(
        const postgres::Result count,
        snapshot.Query("SELECT count(*)" + postgres::ScanSource(selection.table, selection.where)));
    total += count[0].Int(0);
  }
  return total;
}

absl::StatusOr<bool> HasOneOwner(Connection& snapshot, const std::vector<Selection>& selections,
                                 const std::string& typed) {
  std::set<std::string> owners;
  for (const Selection& selection : selections) {
    ASSIGN_OR_RETURN(const uint64_t count, CountRows(snapshot, {selection}));
    if (count > 0) owners.insert(selection.table.Display());
  }
  if (owners.size() > 1) return AmbiguousId(typed, owners);
  return !owners.empty();
}

absl::Status AmbiguousId(const std::string& typed, const std::set<std::string>& tables) {
  return ConfigError("%d tables have an event with the id %s", tables.size(), Quoted(typed))
      .Hint("Name its table too, as in %s or %s.", ShellWord(*tables.begin() + "/" + typed),
            ShellWord(*tables.rbegin() + "/" + typed));
}

}  // namespace walpost
