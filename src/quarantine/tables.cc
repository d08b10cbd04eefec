#include "quarantine/tables.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "outbox/table_name.h"
#include "postgres/quote.h"
#include "quarantine/parked_rows.h"
#include "walpost/config.pb.h"

namespace walpost::quarantine {
namespace {

constexpr size_t kLongestIdentifier = 63;

absl::StatusOr<postgres::Result> Select(postgres::Connection& connection, const Config& config,
                                        const char* query) {
  ASSIGN_OR_RETURN(const QuarantineTables tables, QuarantineTables::Of(config));
  ASSIGN_OR_RETURN(const bool exist, tables.Exist(connection));
  if (!exist) return postgres::Result();
  return connection.Query(tables.Fill(query) + " WHERE relay = $1", {config.name()});
}

}  // namespace

absl::StatusOr<QuarantineTables> QuarantineTables::Of(const Config& config) {
  absl::StatusOr<outbox::TableName> table =
      outbox::ParseTableName(config.delivery().quarantine_table());
  if (!table.ok()) return WithContext(table.status(), "delivery.quarantine_table");
  if (!table->schema_quoted) absl::AsciiStrToLower(&table->schema);
  if (!table->name_quoted) absl::AsciiStrToLower(&table->name);
  const std::string marks = table->name + "_mark";
  if (marks.size() > kLongestIdentifier) {
    return ConfigError("delivery.quarantine_table %s is too long", Quoted(table->name))
        .Hint("Choose a name of at most 58 bytes.");
  }
  return QuarantineTables{postgres::Identifier(table->schema, table->name),
                          postgres::Identifier(table->schema, marks)};
}

absl::StatusOr<bool> QuarantineTables::Exist(postgres::Connection& connection,
                                             postgres::RowUse use) const {
  // Unlike to_regclass, this needs no privilege on the schema.
  ASSIGN_OR_RETURN(const postgres::Result found, connection.Query(R"sql(
      SELECT c.oid, n.nspname, c.relname, name = $1
      FROM unnest(ARRAY[$1::text, $2]) name, parse_ident(name) part, pg_class c
      JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE n.nspname = part[1]::name AND c.relname = part[2]::name)sql",
                                                                  {events, marks}));
  bool exist = false;
  for (const postgres::Result::Row& row : found) {
    // A policy could make it seem that nothing is parked.
    const postgres::OutboxTable table{row.Oid(0), row.Text(1), row.Text(2)};
    RETURN_IF_ERROR(postgres::RequireEveryRow(connection, table, use).status());
    exist |= row.Bool(3);
  }
  return exist;
}

absl::Status QuarantineTables::CheckRights(postgres::Connection& connection) const {
  ASSIGN_OR_RETURN(const bool exist, Exist(connection, postgres::RowUse::kAll));
  if (!exist) {
    ASSIGN_OR_RETURN(const postgres::Result schema, connection.Query(R"sql(
        SELECT FROM pg_namespace WHERE nspname = (parse_ident($1))[1]::name
          AND has_schema_privilege(oid, 'CREATE') AND has_schema_privilege(oid, 'USAGE'))sql",
                                                                     {events}));
    if (!schema.empty()) return absl::OkStatus();
    return ConfigError("could not create the quarantine table %s", events)
        .Detail("Its schema does not exist, or the role may not create tables in it.")
        .Hint(
            "Have the schema's owner run share/walpost/sql/quarantine.sql, or set "
            "delivery.quarantine_table to a schema in which this role may create tables.");
  }
  const absl::StatusOr<postgres::Result> granted =
      connection.Query(R"sql(
      SELECT bool_and(has_table_privilege(name, privilege))
      FROM unnest($1::text[]) name, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege)sql",
                       {postgres::ArrayOf({events, marks})});
  if (granted.ok() ? (*granted)[0].Bool(0) : !AccessError.Is(granted.status()))
    return granted.status();
  return AccessError("the role lacks a privilege on the quarantine tables")
      .Hint("Run GRANT SELECT, INSERT, UPDATE, DELETE ON %s, %s TO the role.", events, marks);
}

absl::StatusOr<bool> QuarantineTables::ShowPolledRows(postgres::Connection& connection) const {
  ASSIGN_OR_RETURN(const postgres::Result found, connection.Query(R"sql(
      SELECT FROM parse_ident($1) part, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'polled_row'
      WHERE n.nspname = part[1]::name AND c.relname = part[2]::name 
        AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))sql",
                                                                  {events}));
  return !found.empty();
}

std::string QuarantineTables::HoldsRow(const std::string& relay, const std::string& name) const {
  // OFFSET keeps it a look in the index for each row, so that the outbox is read in its order.
  return absl::StrFormat(
      "EXISTS (SELECT FROM %1$s walpost_parked WHERE hashtext(polled_row) = hashtext(%2$s) "
      "AND polled_row = %2$s AND (relay = %3$s) IS TRUE OFFSET 0)",
      events, name, postgres::Literal(relay));
}

absl::StatusOr<uint64_t> QuarantineTables::Remove(
    postgres::Connection& connection, const std::string& relay,
    std::span<const relay::Position> positions,
    std::span<const postgres::MarkedTable> polled) const {
  std::vector<std::string> lsns;
  std::vector<std::string> ordinals;
  for (const relay::Position& position : positions) {
    lsns.push_back(position.commit_lsn.ToString());
    ordinals.push_back(std::to_string(position.ordinal));
  }
  ASSIGN_OR_RETURN(const postgres::Result removed,
                   connection.Query(absl::StrFormat(R"sql(
      DELETE FROM %s USING unnest($2::pg_lsn[], $3::bigint[]) done (lsn, n)
      WHERE (relay, commit_lsn, ordinal) = ($1, lsn, n) RETURNING %s)sql",
                                                    events, polled.empty() ? "NULL" : "polled_row"),
                                    {relay, postgres::ArrayOf(lsns), postgres::ArrayOf(ordinals)}));
  std::vector<std::string> names;
  for (const postgres::Result::Row row : removed) {
    if (!row.IsNull(0)) names.push_back(row.Text(0));
  }
  for (const postgres::MarkedTable& table : polled)
    RETURN_IF_ERROR(table.MarkNamed(connection, names));
  return removed.size();
}

std::string QuarantineTables::Fill(const std::string& sql) const {
  return absl::StrReplaceAll(sql, {{"{events}", events}, {"{marks}", marks}});
}

absl::Status ForEachParked(postgres::Connection& connection, const Config& config,
                           const std::function<void(const relay::ParkedEvent&)>& visit) {
  ASSIGN_OR_RETURN(const QuarantineTables tables, QuarantineTables::Of(config));
  ASSIGN_OR_RETURN(const bool exist, tables.Exist(connection));
  if (!exist) return absl::OkStatus();
  RETURN_IF_ERROR(connection.Send(
      absl::StrFormat("SELECT event_id, %s, left(problem, 1) FROM %s WHERE relay = $1",
                      kParkedRowColumn, tables.events),
      {config.name()}));
  connection.ReceiveRowByRow();
  while (true) {
    ASSIGN_OR_RETURN(const postgres::Result rows, connection.ReceiveOne());
    if (rows.get() == nullptr) return absl::OkStatus();
    for (const postgres::Result::Row row : rows) {
      relay::ParkedEvent event = ReadParkedRow(row.View(1));
      event.id = row.Text(0);
      event.problem = row.Text(2);
      visit(event);
    }
  }
}

absl::StatusOr<Lsn> ReadParkedMark(postgres::Connection& connection, const Config& config) {
  ASSIGN_OR_RETURN(const postgres::Result rows,
                   Select(connection, config, "SELECT parked_lsn FROM {marks}"));
  return rows.empty() ? Lsn{} : rows[0].Position(0);
}

absl::StatusOr<Lsn> LastParked(postgres::Connection& connection, const Config& config) {
  ASSIGN_OR_RETURN(const postgres::Result rows,
                   Select(connection, config, "SELECT max(commit_lsn) FROM {events}"));
  return rows.empty() ? Lsn{} : rows[0].Position(0);
}

absl::StatusOr<uint64_t> CountParked(postgres::Connection& connection, const Config& config) {
  ASSIGN_OR_RETURN(const postgres::Result rows,
                   Select(connection, config, "SELECT count(*) FROM {events}"));
  return rows.empty() ? 0 : static_cast<uint64_t>(rows[0].Int(0));
}

}  // namespace walpost::quarantine
