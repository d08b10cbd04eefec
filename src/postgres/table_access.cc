#include "postgres/table_access.h"

#include <glog/logging.h>

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "outbox/topic_rules.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"

namespace walpost::postgres {
namespace {

// A stranger cannot read every row and column of every outbox; a view of one does not count. A role
// that may replicate can read them from the log. A grant reaches all who inherit from its grantee.
//
// Under an outbox with row-level security a table needs it too, since members of pg_read_all_data
// need no grant. A stranger that may query the outbox may then query the table, and finds no row.
constexpr char kOpenTables[] = R"sql(
WITH outbox AS (SELECT * FROM pg_class WHERE oid = ANY ($1::oid[])),
stranger AS MATERIALIZED (
  SELECT r.oid FROM pg_roles r
  WHERE r.rolname <> current_user AND NOT r.rolreplication
    AND NOT EXISTS (SELECT FROM pg_roles rds WHERE rds.rolname = 'rds_replication'
                    AND pg_has_role(r.oid, rds.oid, 'USAGE'))
    AND EXISTS (SELECT FROM outbox c
                WHERE NOT (has_schema_privilege(r.oid, c.relnamespace, 'USAGE')
                           AND has_table_privilege(r.oid, c.oid, 'SELECT') AND %s))),
named AS (SELECT to_regclass(name)::oid AS oid FROM unnest($2::text[]) name),
target AS MATERIALIZED (
  SELECT t.oid, relnamespace, relname, relowner, relacl, relrowsecurity, owned,
         NOT relrowsecurity AND EXISTS (SELECT FROM outbox o WHERE o.relrowsecurity)
         AND (owned OR EXISTS (SELECT FROM stranger s WHERE s.oid <> 'pg_read_all_data'::regrole
                               AND pg_has_role(s.oid, 'pg_read_all_data', 'USAGE'))) AS unguarded
  FROM pg_class t, pg_has_role(t.relowner, 'USAGE') owned
  WHERE t.relkind IN ('r', 'p') AND t.oid IN (
    SELECT oid FROM named UNION SELECT relid::oid FROM named, pg_partition_tree(named.oid))),
granted AS (
  SELECT t.oid, t.relrowsecurity OR t.unguarded AS guarded, a.grantee,
         string_agg(DISTINCT privilege_type, ', ') FILTER (WHERE privilege_type <> 'SELECT') AS writes
  FROM target t,
    LATERAL (SELECT t.relacl UNION ALL
             SELECT attacl FROM pg_attribute WHERE attrelid = t.oid AND NOT attisdropped) acls (acl),
    aclexplode(acl) a
  WHERE a.grantee <> t.relowner GROUP BY 1, 2, 3),
holder AS MATERIALIZED (
  SELECT grantee, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS who,
         ARRAY(SELECT s.oid FROM stranger s
               WHERE grantee = 0 OR pg_has_role(s.oid, grantee, 'USAGE')) AS strangers,
         (SELECT bool_and(has_table_privilege(grantee, oid, 'SELECT')) FROM outbox) AS may_query
  FROM (SELECT DISTINCT grantee FROM granted) g),
verdict AS (
  SELECT g.oid, who, strangers = '{}' AS fit,
         CASE WHEN strangers = '{}' THEN NULL
              WHEN guarded AND may_query AND NOT EXISTS (
                SELECT FROM pg_policy, unnest(polroles) admitted, unnest(strangers) s
                WHERE polrelid = g.oid AND polpermissive
                  AND (admitted = 0 OR pg_has_role(s, admitted, 'USAGE'))) THEN writes
              ELSE 'ALL' END AS surplus
  FROM granted g JOIN holder USING (grantee))
SELECT nspname, relname, owned, unguarded, who, fit, surplus
FROM target t JOIN pg_namespace n ON n.oid = t.relnamespace LEFT JOIN verdict v ON v.oid = t.oid
WHERE surplus IS NOT NULL OR unguarded ORDER BY nspname, relname, who)sql";

enum Column : uint8_t { kSchema, kName, kOwned, kUnguarded, kWho, kFit, kSurplus };

constexpr const char* kOwnPartitions = R"sql(
SELECT n.nspname, c.relname FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE i.inhparent = $1 AND c.relispartition
  AND regexp_replace(c.relname, '_(p\d{8}(_\d{4})?|default)$', '') IN (left($2, 45), 'outbox'))sql";

// From one table's rows of kOpenTables.
OpenTable Describe(std::string name, std::span<const Result::Row> rows) {
  std::vector<std::string> roles;
  std::vector<std::string> readers;
  std::vector<std::string> fix;
  for (const Result::Row& row : rows) {
    if (row.Bool(kFit)) readers.push_back(row.Text(kWho));
    if (row.IsNull(kSurplus)) continue;
    roles.push_back(row.Text(kWho));
    fix.push_back(absl::StrFormat("REVOKE %s ON %s FROM %s CASCADE;", row.View(kSurplus), name,
                                  row.View(kWho)));
  }
  if (rows.front().Bool(kUnguarded)) {
    roles.emplace_back("those whom the outbox's policies keep out");
    fix.push_back(absl::StrFormat("ALTER TABLE %s ENABLE ROW LEVEL SECURITY;", name));
    if (!readers.empty()) {
      fix.push_back(
          absl::StrFormat("DROP POLICY IF EXISTS walpost_readers ON %1$s; "
                          "CREATE POLICY walpost_readers ON %1$s TO %2$s USING (true);",
                          name, absl::StrJoin(readers, ", ")));
    }
  }
  return {std::move(name), absl::StrJoin(roles, ", "), absl::StrJoin(fix, " "),
          rows.front().Bool(kOwned)};
}

}  // namespace

absl::Status OpenTable::Problem() const {
  return AccessError("table %s is open to roles that cannot read the outbox", Printable(name))
      .Detail("It holds events, and is open to %s.", Printable(roles))
      .Hint("Have its owner run: %s", Printable(fix));
}

absl::StatusOr<std::vector<OpenTable>> FindOpenTables(Connection& connection,
                                                      std::span<const OutboxTable> outboxes,
                                                      const std::vector<std::string>& tables) {
  std::vector<std::string> oids;
  for (const OutboxTable& outbox : outboxes) oids.push_back(absl::StrCat(outbox.oid));
  ASSIGN_OR_RETURN(const Result rows,
                   connection.Query(absl::StrFormat(kOpenTables, SeesEveryRowSql()),
                                    {ArrayOf(oids), ArrayOf(tables)}));
  std::map<std::string, std::vector<Result::Row>> by_table;
  for (const Result::Row row : rows)
    by_table[Identifier(row.View(kSchema), row.View(kName))].push_back(row);
  std::vector<OpenTable> open;
  for (const auto& [name, grants] : by_table) open.push_back(Describe(name, grants));
  return open;
}

absl::Status RestrictToOutboxReaders(Connection& connection, std::span<const OutboxTable> outboxes,
                                     const std::vector<std::string>& tables) {
  ASSIGN_OR_RETURN(std::vector<OpenTable> open, FindOpenTables(connection, outboxes, tables));
  if (open.empty()) return absl::OkStatus();
  absl::Status status;
  for (const OpenTable& table : open) {
    if (!table.owned) continue;
    // Inserts queue behind a lock that is being waited for.
    const absl::Status closed = connection.Execute("SET LOCAL lock_timeout = 50; " + table.fix);
    LOG_IF(INFO, closed.ok()) << "closed table " << Printable(table.name) << " to "
                              << Printable(table.roles);
    status.Update(WithContext(closed, "could not restrict table " + Printable(table.name)));
  }
  RETURN_IF_ERROR(status);
  ASSIGN_OR_RETURN(open, FindOpenTables(connection, outboxes, tables));
  if (open.empty()) return absl::OkStatus();
  if (!open.front().owned) return open.front().Problem();
  return Error(open.front().Problem())
      .Hint(
          "Another role passed that privilege on. Have it revoke it, or revoke its grant option.");
}

absl::Status RestrictToOutboxReaders(Connection& connection, const Config& config,
                                     const std::vector<std::string>& tables) {
  ASSIGN_OR_RETURN(const std::unique_ptr<outbox::Mapper> mapper,
                   outbox::Mapper::Create(config, {}));
  ASSIGN_OR_RETURN(const OutboxTables outboxes, FindOutboxTables(connection, config, *mapper));
  return RestrictToOutboxReaders(connection, outboxes.found, tables);
}

absl::StatusOr<std::vector<std::string>> OwnPartitions(Connection& connection,
                                                       const OutboxTable& outbox) {
  std::vector<std::string> names;
  if (!outbox.partitioned) return names;
  ASSIGN_OR_RETURN(const Result rows,
                   connection.Query(kOwnPartitions, {absl::StrCat(outbox.oid), outbox.name}));
  for (const Result::Row row : rows) names.push_back(Identifier(row.View(0), row.View(1)));
  return names;
}

}  // namespace walpost::postgres
