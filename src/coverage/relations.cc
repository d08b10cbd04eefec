#include "coverage/relations.h"

#include <glog/logging.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"

namespace walpost::coverage {
namespace {

using postgres::Result;

// Past this many, the planner takes longer over their bounds than the scan would save.
constexpr size_t kMostBounds = 50;

// Publishing the updates of a table that has no replica identity would make them fail.
constexpr const char* kMayPublish = R"sql(
SELECT pg_has_role(c.relowner, 'USAGE') AND pg_has_role(p.pubowner, 'USAGE') AND (
  NOT (p.pubupdate OR p.pubdelete) OR c.relreplident = 'f' OR EXISTS (
    SELECT FROM pg_index i WHERE i.indrelid = c.oid
    AND (i.indisreplident OR i.indisprimary AND c.relreplident = 'd')))
FROM pg_class c, pg_publication p WHERE c.oid = $1 AND p.pubname = $2)sql";

constexpr const char* kWriters = R"sql(
SELECT array_agg(virtualtransaction) FROM pg_locks
WHERE locktype = 'relation' AND mode = 'RowExclusiveLock' AND granted AND relation = ANY ($1::oid[])
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND ($2::text[] IS NULL OR virtualtransaction = ANY ($2::text[])))sql";

std::string OidsOf(const std::vector<Unchecked>& relations) {
  return "{" +
         absl::StrJoin(relations, ",",
                       [](std::string* out, const Unchecked& one) {
                         absl::StrAppend(out, one.relation->oid);
                       }) +
         "}";
}

// A condition on tableoid alone would have the server read every partition.
absl::Status Narrow(postgres::Connection& connection, const std::vector<Unchecked>& parts,
                    Selection& selection) {
  const std::string oids = OidsOf(parts);
  ASSIGN_OR_RETURN(const Result rows, connection.Query(R"sql(
      SELECT has_table_privilege(oid, 'SELECT') AND NOT relrowsecurity,
             CASE WHEN relispartition THEN pg_get_partition_constraintdef(oid) END
      FROM pg_class WHERE oid = ANY ($1::oid[]))sql",
                                                       {oids}));
  if (parts.size() == 1 && rows.size() == 1 && rows[0].Bool(0)) {
    selection.table.only = postgres::Identifier(parts[0].relation->schema, parts[0].relation->name);
    return absl::OkStatus();
  }
  absl::StrAppend(&selection.where, " AND tableoid = ANY ('", oids, "'::oid[])");
  std::vector<std::string> bounds;
  for (const Result::Row row : rows) bounds.push_back(row.IsNull(1) ? "true" : row.Text(1));
  if (!bounds.empty() && bounds.size() <= kMostBounds)
    absl::StrAppend(&selection.where, " AND (", absl::StrJoin(bounds, " OR "), ")");
  return absl::OkStatus();
}

}  // namespace

absl::Status StoreRoster(Connections& connections, const Roster& roster) {
  ControlRecord record;
  *record.mutable_roster() = roster;
  return connections.Write(record);
}

absl::StatusOr<bool> PublishDescendants(Connections& connections,
                                        const relay::ServerFacts& server) {
  const PostgresConfig& config = connections.config().postgres();
  if (!config.create_publication()) return false;
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const std::vector<postgres::OutboxTable> tables, connections.Tables());
  bool any = false;
  for (const relay::RelationFacts& relation : server.relations) {
    if (relation.obstacle != relay::RelationFacts::Obstacle::kUnpublished) continue;
    const auto outbox = std::ranges::find(tables, relation.outbox_oid, &postgres::OutboxTable::oid);
    ASSIGN_OR_RETURN(
        const Result allowed,
        connection->Query(kMayPublish, {absl::StrCat(relation.oid), config.publication()}));
    if (outbox == tables.end() || allowed.empty() || !allowed[0].Bool(0)) continue;
    absl::Status added = connection->Execute(
        absl::StrFormat("SET LOCAL lock_timeout = '1s'; ALTER PUBLICATION %s ADD TABLE ONLY %s%s",
                        postgres::Identifier(config.publication()),
                        postgres::Identifier(relation.schema, relation.name),
                        outbox->row_filter.empty() ? "" : " WHERE (" + outbox->row_filter + ")"));
    if (connection->broken()) return added;
    const std::string name = Quoted(relation.schema + "." + relation.name);
    LOG_IF(INFO, added.ok()) << "published table " << name << ", which is new to the outbox";
    LOG_IF(WARNING, !added.ok()) << "could not publish table " << name << ": " << OneLine(added);
    any |= added.ok();
  }
  return any;
}

absl::StatusOr<bool> AwaitWriters(Connections& connections, const std::vector<Unchecked>& relations,
                                  absl::Duration patience) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  std::optional<std::string> writers;
  return Await(connections.stop(), patience, [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Result left, connection->Query(kWriters, {OidsOf(relations), writers}));
    writers = left[0].Text(0);
    return left[0].IsNull(0);
  });
}

absl::StatusOr<std::vector<Unchecked>> WithoutEmpty(Connections& connections,
                                                    const std::vector<Unchecked>& relations) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const Result rows, connection->Query(R"sql(
      SELECT n FROM unnest($1::oid[]) WITH ORDINALITY listed(oid, n)
      WHERE pg_relation_size(oid) > 0 ORDER BY n)sql",
                                                        {OidsOf(relations)}));
  std::vector<Unchecked> filled;
  for (const Result::Row row : rows) filled.push_back(relations[row.Int(0) - 1]);
  return filled;
}

absl::StatusOr<std::vector<Selection>> SelectRelations(Connections& connections,
                                                       const relay::ServerFacts& server,
                                                       const std::vector<Unchecked>& relations,
                                                       Roster::Duty duty) {
  std::map<uint32_t, std::vector<Unchecked>> parts;
  for (const Unchecked& one : relations) {
    if (one.duty == duty) parts[one.relation->outbox_oid].push_back(one);
  }
  if (parts.empty()) return std::vector<Selection>();
  std::map<uint32_t, size_t> sizes;
  for (const relay::RelationFacts& relation : server.relations) ++sizes[relation.outbox_oid];
  ASSIGN_OR_RETURN(std::vector<Selection> selections, SelectRows(connections, {}));
  std::erase_if(selections, [&](const Selection& one) { return !parts.contains(one.table.oid); });
  for (Selection& selection : selections) {
    if (sizes[selection.table.oid] > 1)
      RETURN_IF_ERROR(Narrow(**connections.Postgres(), parts[selection.table.oid], selection));
  }
  return selections;
}

absl::Status CheckCovered(Connections& connections, const StreamFacts& stream) {
  RETURN_IF_ERROR(FindObstacle(stream.server));
  // Without receipts, no relay can check.
  if (!stream.control.keeps_receipts()) return absl::OkStatus();
  const Roster* const roster = stream.control.RosterOf(stream.server.origin);
  std::vector<Unchecked> unchecked =
      FindUnchecked(roster != nullptr ? *roster : Roster::default_instance(), stream.server);
  if (unchecked.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(unchecked, WithoutEmpty(connections, unchecked));
  if (unchecked.empty()) return absl::OkStatus();
  const relay::RelationFacts& first = *unchecked.front().relation;
  return Failure("table %s has yet to be checked for rows that the slot did not carry",
                 Quoted(first.schema + "." + first.name))
      .Hint("A running relay does that by itself; see walpost status.");
}

}  // namespace walpost::coverage
