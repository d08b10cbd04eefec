#include "postgres/descendants.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "outbox/receipt.h"
#include "postgres/quote.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {
namespace {

using Obstacle = relay::RelationFacts::Obstacle;

// A catalog row's xmin changes with each update, also with one that a later update undoes. So the
// versions of a relation's entries, and of its ancestors', show what their values may not. %s is
// for publications of a schema, which need PostgreSQL 15.
constexpr char kDescendants[] = R"sql(
WITH RECURSIVE tree(outbox, oid, versions) AS (
  SELECT oid, oid, xmin::text FROM pg_class WHERE oid = ANY ($2::oid[])
  UNION ALL
  SELECT outbox, c.oid, concat_ws(' ', versions, i.xmin, c.xmin)
  FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid JOIN pg_class c ON c.oid = i.inhrelid)
SELECT c.oid, n.nspname, c.relname, outbox, c.relfilenode,
       concat_ws(' ', versions, c.relfilenode, p.xmin, r.oid, s.oid),
       CASE WHEN c.oid = outbox THEN (
         SELECT string_agg(concat_ws(' ', attnum, atttypid), ' ' ORDER BY role)
         FROM unnest($3::text[]) WITH ORDINALITY wanted(name, role)
         JOIN pg_attribute ON attrelid = c.oid AND lower(attname) = lower(wanted.name)) END,
       c.relkind = 'f', c.relkind = 'r' AND c.relpersistence <> 'p',
       c.oid = outbox OR c.relispartition OR p.puballtables OR coalesce(r.oid, s.oid) IS NOT NULL,
       pg_stat_get_tuples_deleted(c.oid)
FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_publication p ON p.pubname = $1
LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = c.oid
LEFT JOIN %s s(oid, publication, schema) ON publication = p.oid AND schema = c.relnamespace
ORDER BY outbox, c.oid <> outbox, c.oid, 6)sql";

}  // namespace

absl::Status InspectDescendants(Connection& connection, const Config& config,
                                relay::ServerFacts& server) {
  std::vector<std::string> outboxes;
  for (const Membership& table : server.origin.tables())
    outboxes.push_back(absl::StrCat(table.table_oid()));
  const OutboxConfig::Columns& names = config.outbox().columns();
  ASSIGN_OR_RETURN(
      const Result rows,
      connection.Query(absl::StrFormat(kDescendants, connection.server_version() >= 150000
                                                         ? "pg_publication_namespace"
                                                         : "(SELECT 0::oid, 0::oid, 0::oid)"),
                       {config.postgres().publication(), ArrayOf(outboxes),
                        ArrayOf({names.id(), names.key(), names.payload(), names.created()})}));
  server.deleted_rows = 0;
  absl::flat_hash_set<uint32_t> seen;
  for (const Result::Row row : rows) {
    // A table can inherit from several.
    if (!seen.insert(row.Oid(0)).second) continue;
    server.relations.push_back({.oid = row.Oid(0),
                                .schema = row.Text(1),
                                .name = row.Text(2),
                                .outbox_oid = row.Oid(3),
                                .filenode = row.Oid(4),
                                .stamp = outbox::StableHash(row.View(5)) | 1,
                                .columns = outbox::StableHash(row.View(6)),
                                .obstacle = row.Bool(7)   ? Obstacle::kForeign
                                            : row.Bool(8) ? Obstacle::kUnlogged
                                            : row.Bool(9) ? Obstacle::kNone
                                                          : Obstacle::kUnpublished});
    *server.deleted_rows += row.Int(10);
  }
  return absl::OkStatus();
}

}  // namespace walpost::postgres
