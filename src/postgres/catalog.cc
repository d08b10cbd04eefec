#include "postgres/catalog.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "outbox/table_name.h"
#include "postgres/quote.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {
namespace {

// %s are the parts that need PostgreSQL 15: row filters, and publications of a schema.
constexpr char kTables[] = R"sql(
SELECT c.oid, n.nspname, c.relname, c.relhassubclass OR c.relkind = 'p', c.relkind = 'p',
       c.relpersistence = 'u',
       c.relreplident = 'f' OR EXISTS (
         SELECT FROM pg_index i WHERE i.indrelid = c.oid
         AND (i.indisreplident OR i.indisprimary AND c.relreplident = 'd')),
       p.puballtables OR m.oid IS NOT NULL, CASE WHEN NOT p.puballtables THEN m.oid END,
       p.pubviaroot AND c.relispartition AND (p.puballtables OR m.member <> c.oid),
       CASE WHEN NOT p.puballtables THEN m.filter END,
       array_to_string(ARRAY(
         WITH RECURSIVE up(oid) AS (
           SELECT c.oid UNION SELECT inhparent FROM pg_inherits JOIN up ON inhrelid = up.oid)
         SELECT oid FROM up WHERE oid <> c.oid), ' ')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_publication p ON p.pubname = $1
LEFT JOIN LATERAL (
  WITH line(member) AS (SELECT c.oid UNION SELECT relid::oid FROM pg_partition_ancestors(c.oid))
  SELECT r.oid, member, %s AS filter
  FROM line JOIN pg_publication_rel r ON r.prrelid = member AND r.prpubid = p.oid
  %s ORDER BY 1 LIMIT 1) m ON true
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
  AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND ($2::text[] IS NULL OR lower(c.relname) IN (SELECT lower(unnest($2::text[]))))
ORDER BY 2, 3)sql";

constexpr const char* kSchemaMemberships = R"sql(
  UNION ALL SELECT s.oid, member, NULL FROM line JOIN pg_class a ON a.oid = member
  JOIN pg_publication_namespace s ON s.pnnspid = a.relnamespace AND s.pnpubid = p.oid)sql";

// A row for each column, or for each of its labels if it is an enum.
constexpr const char* kColumns = R"sql(
WITH RECURSIVE listed(name, type, modifier, n) AS (
  SELECT * FROM unnest($2::text[], $3::oid[], $4::int[]) WITH ORDINALITY
  UNION ALL SELECT l.name, t.typbasetype, t.typtypmod, l.n
  FROM listed l JOIN pg_type t ON t.oid = l.type AND t.typtype = 'd')
SELECT l.n, l.name, l.type, l.modifier, t.typname, a.attnotnull, pg_get_expr(d.adbin, d.adrelid),
       e.oid, 'e' IN (t.typtype, e.typtype), v.enumlabel,
       EXISTS (SELECT FROM pg_index i
               WHERE i.indrelid = $1 AND i.indisprimary AND a.attnum = ANY (i.indkey))
FROM listed l LEFT JOIN pg_type t ON t.oid = l.type
LEFT JOIN pg_type e ON e.oid = t.typelem AND t.typcategory = 'A'
LEFT JOIN pg_enum v ON v.enumtypid = coalesce(e.oid, t.oid)
LEFT JOIN pg_attribute a ON a.attrelid = $1 AND a.attname = l.name
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
WHERE t.typtype IS DISTINCT FROM 'd' ORDER BY l.n, v.enumsortorder)sql";

absl::Status NoSuchTable(const std::string& typed) {
  return ConfigError("table %s does not exist", Quoted(typed))
      .Hint(
          "Name the outbox with --table or outbox.tables, or create it: walpost init "
          "--create-table.");
}

absl::Status FindMissing(const std::vector<OutboxTable>& found,
                         const std::vector<outbox::TableName>& named, bool tables_optional) {
  if (tables_optional) return absl::OkStatus();
  for (const outbox::TableName& name : named) {
    const auto matches = [&](const OutboxTable& table) {
      return name.Matches(table.schema, table.name);
    };
    if (std::ranges::none_of(found, matches)) return NoSuchTable(name.schema + "." + name.name);
  }
  if (!found.empty()) return absl::OkStatus();
  return ConfigError("no table matches the outbox's patterns")
      .Hint("Check outbox.include.tables, or table.include.list in a Debezium file.");
}

}  // namespace

std::string OutboxTable::Sql() const { return Identifier(schema, name); }

absl::StatusOr<OutboxTables> FindOutboxTables(Connection& connection, const Config& config,
                                              const outbox::Mapper& mapper) {
  std::vector<outbox::TableName> named;
  std::vector<std::string> bare_names;
  if (config.outbox().include().tables().empty()) {
    for (const std::string& typed : config.outbox().tables()) {
      ASSIGN_OR_RETURN(named.emplace_back(), outbox::ParseTableName(typed));
      bare_names.push_back(named.back().name);
    }
  }
  const bool modern = connection.server_version() >= 150000;
  ASSIGN_OR_RETURN(
      const Result rows,
      connection.Query(
          absl::StrFormat(kTables, modern ? "pg_get_expr(r.prqual, r.prrelid)" : "NULL",
                          modern ? kSchemaMemberships : ""),
          {config.postgres().publication(),
           named.empty() ? std::nullopt : std::optional(ArrayOf(bare_names))}));
  // A pattern that takes any table leaves the choice to the publication, if that exists.
  const bool any_table = std::ranges::count(config.outbox().include().tables(), ".*") > 0;
  std::vector<Result::Row> selected;
  for (const Result::Row row : rows) {
    if (any_table && !row.IsNull(7) && !row.Bool(7)) continue;
    if (mapper.IsOutbox(row.View(1), row.View(2))) selected.push_back(row);
  }
  absl::flat_hash_set<absl::string_view> selected_oids;
  for (const Result::Row& row : selected) selected_oids.insert(ToAbsl(row.View(0)));
  std::vector<OutboxTable> all;
  OutboxTables tables;
  for (const Result::Row& row : selected) {
    all.push_back({row.Oid(0), row.Text(1), row.Text(2), row.Bool(3), row.Bool(4), row.Bool(5),
                   row.Bool(6), row.Bool(7), row.Oid(8), row.Bool(9), row.Text(10)});
    const std::vector<absl::string_view> ancestors = absl::StrSplit(ToAbsl(row.View(11)), ' ');
    const bool under_another = std::ranges::any_of(
        ancestors, [&](absl::string_view oid) { return selected_oids.contains(oid); });
    if (!under_another) tables.found.push_back(all.back());
  }
  tables.missing = FindMissing(all, named, mapper.wants_messages());
  return tables;
}

absl::StatusOr<std::vector<outbox::Column>> DescribeColumns(
    Connection& connection, uint32_t table_oid, std::span<const pgoutput::Attribute> attributes) {
  std::vector<std::string> names;
  std::vector<std::string> types;
  std::vector<std::string> modifiers;
  for (const pgoutput::Attribute& attribute : attributes) {
    names.emplace_back(attribute.name);
    types.push_back(absl::StrCat(attribute.type_oid));
    modifiers.push_back(absl::StrCat(attribute.type_modifier));
  }
  ASSIGN_OR_RETURN(const Result rows,
                   connection.Query(kColumns, {absl::StrCat(table_oid), ArrayOf(names),
                                               ArrayOf(types), ArrayOf(modifiers)}));
  std::vector<outbox::Column> columns;
  for (const Result::Row row : rows) {
    if (std::ssize(columns) < row.Int(0)) {
      columns.push_back({.name = row.Text(1),
                         .type_oid = row.Oid(2),
                         .type_modifier = static_cast<int32_t>(row.Int(3)),
                         .type_name = row.Text(4),
                         .not_null = row.Bool(5),
                         .default_expression = row.Text(6),
                         .is_enum = row.Bool(8),
                         .element_oid = row.Oid(7)});
      columns.back().in_primary_key = row.Bool(10);
    }
    if (!row.IsNull(9)) columns.back().enum_labels.push_back(row.Text(9));
  }
  return columns;
}

absl::StatusOr<outbox::TableShape> DescribeTable(Connection& connection, const OutboxTable& table) {
  ASSIGN_OR_RETURN(
      const Result rows,
      connection.Query("SELECT attname, atttypid, atttypmod FROM pg_attribute WHERE attrelid = $1 "
                       "AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                       {absl::StrCat(table.oid)}));
  std::vector<pgoutput::Attribute> attributes;
  for (const Result::Row row : rows) {
    attributes.push_back({row.View(0), row.Oid(1), static_cast<int32_t>(row.Int(2))});
  }
  outbox::TableShape shape{table.schema, table.name};
  ASSIGN_OR_RETURN(shape.columns, DescribeColumns(connection, table.oid, attributes));
  return shape;
}

absl::Status CheckStreamedColumns(Connection& connection, const OutboxTable& table,
                                  const std::string& publication, outbox::Mapper& mapper) {
  ASSIGN_OR_RETURN(outbox::TableShape shape, DescribeTable(connection, table));
  RETURN_IF_ERROR(mapper.Bind(shape).status());
  const char* const listed =
      connection.server_version() >= 150000 ? "attnum = ANY (r.prattrs)" : "true";
  ASSIGN_OR_RETURN(const Result rows, connection.Query(absl::StrFormat(R"sql(
      SELECT attname FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
      AND (attgenerated <> '' OR EXISTS (
        SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
        WHERE p.pubname = $2 AND r.prrelid = attrelid AND NOT %s)))sql",
                                                                       listed),
                                                       {absl::StrCat(table.oid), publication}));
  std::vector<std::string> hidden;
  for (const Result::Row row : rows) {
    hidden.push_back(Quoted(row.View(0)));
    std::erase_if(shape.columns,
                  [&](const outbox::Column& column) { return column.name == row.View(0); });
  }
  if (hidden.empty() || mapper.Bind(shape).ok()) return absl::OkStatus();
  return ConfigError("the stream lacks a column of table %s that the configuration uses",
                     Quoted(table.Display()))
      .Detail(
          "PostgreSQL does not send %s: it leaves out generated columns, and those not in the "
          "publication's column list.",
          absl::StrJoin(hidden, ", "))
      .Hint("Use an ordinary column, and keep it in the column list.");
}

absl::Status CheckColumns(Connection& connection, const Config& config, const OutboxTable& table,
                          outbox::Mapper& mapper) {
  if (config.source() == Config::WAL)
    return CheckStreamedColumns(connection, table, config.postgres().publication(), mapper);
  ASSIGN_OR_RETURN(const outbox::TableShape shape, DescribeTable(connection, table));
  return mapper.Bind(shape).status();
}

}  // namespace walpost::postgres
