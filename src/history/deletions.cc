#include "history/deletions.h"

#include <glog/logging.h>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace walpost::history {
namespace {

// A session reports its counts once a second while it works, and ten seconds after it falls idle.
// This gives how long that may take for those that are there now, whose times other roles cannot
// see.
constexpr const char* kStatistics = R"sql(
SELECT (SELECT 1000 * extract(epoch FROM max(coalesce(state_change, now())) + '10.2 s' - now())
        FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
          AND application_name <> current_setting('application_name'))::bigint,
       current_setting('track_counts')::bool AND pg_postmaster_start_time() < $1::timestamptz AND
       coalesce(pg_stat_get_db_stat_reset_time(oid) < $1::timestamptz, true)
FROM pg_database WHERE datname = current_database())sql";

// TRUNCATE and DROP remove rows without counting them.
std::string FindVanishedPart(const Gap& gap, const relay::ServerFacts& server) {
  const relay::ControlState& control = gap.stream.control;
  const Roster* const roster = control.RosterOf(server.origin);
  if (roster == nullptr) return "";
  absl::flat_hash_map<uint32_t, const relay::RelationFacts*> present;
  for (const relay::RelationFacts& relation : server.relations) present[relation.oid] = &relation;
  const auto truncated = [](const relay::RelationFacts& relation) {
    return absl::StrFormat("Table %s has been truncated or rewritten.",
                           Quoted(relation.schema + "." + relation.name));
  };
  absl::flat_hash_set<uint32_t> recorded;
  for (const Roster::Outbox& outbox : roster->outboxes()) {
    for (const Roster::Relation& part : outbox.relations()) {
      recorded.insert(part.oid());
      // One without a file is partitioned, and has no rows of its own.
      if (part.filenode() == 0 ||
          (part.left_by() != 0 && part.left_by() <= control.checkpoint->position()))
        continue;
      const auto now = present.find(part.oid());
      if (now == present.end()) {
        return absl::StrFormat(
            "A table that was part of %s has been dropped, detached or replaced.",
            Quoted(outbox.schema() + "." + outbox.name()));
      }
      if (now->second->filenode != part.filenode()) return truncated(*now->second);
    }
  }
  // A new table's file has the table's own number.
  for (const relay::RelationFacts& relation : server.relations) {
    if (!recorded.contains(relation.oid) && relation.filenode != 0 &&
        relation.filenode != relation.oid)
      return truncated(relation);
  }
  return "";
}

absl::StatusOr<Deletions> Look(Connections& connections, const Gap& gap, bool counted_throughout,
                               bool retains_rows) {
  ASSIGN_OR_RETURN(const relay::ServerFacts server, connections.Inspect());
  return JudgeDeletions(gap, server, counted_throughout, retains_rows);
}

}  // namespace

Deletions JudgeDeletions(const Gap& gap, const relay::ServerFacts& server, bool counted_throughout,
                         bool retains_rows) {
  const relay::ControlState& control = gap.stream.control;
  const uint64_t now = server.deleted_rows.value_or(0);
  const uint64_t before = control.checkpoint->deleted_rows();
  const bool same_count = !gap.from_elsewhere && now >= before;
  const uint64_t pruned = control.pruned.deleted_rows() == before ? control.pruned.rows() : 0;
  const uint64_t explained = same_count ? before + pruned : 0;
  Deletions deletions{.signs = FindVanishedPart(gap, server)};
  if (now > explained) {
    deletions.signs = absl::StrFormat("Rows deleted since the checkpoint, and not by prune: %s.",
                                      HumanCount(now - explained));
  }
  if (same_count && counted_throughout) return deletions;
  deletions.blind_spot = "The server's statistics do not cover the whole gap.";
  if (deletions.signs.empty() && !retains_rows)
    deletions.signs = "No delivered row is in the table, so it does not seem to retain rows.";
  return deletions;
}

absl::StatusOr<Deletions> FindDeletions(Connections& connections, const Gap& gap,
                                        bool retains_rows) {
  if (!connections.config().outbox().message_prefix().empty() ||
      gap.stream.server.origin.tables().empty())
    return Deletions{.signs = "Events that were written as logical messages have no rows."};
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  const absl::Time checkpointed = std::max(gap.stream.control.checkpoint_time, absl::UnixEpoch());
  ASSIGN_OR_RETURN(
      const postgres::Result statistics,
      connection->Query(kStatistics, {absl::FormatTime(checkpointed, absl::UTCTimeZone())}));
  const bool counted = statistics[0].Bool(1);
  ASSIGN_OR_RETURN(Deletions deletions, Look(connections, gap, counted, retains_rows));
  if (const absl::Duration wait = absl::Milliseconds(statistics[0].Int(0));
      deletions.signs.empty() && wait > absl::ZeroDuration()) {
    LOG(INFO) << "waiting " << HumanDuration(wait)
              << " for other sessions to report what they have deleted";
    if (!connections.stop().Sleep(wait)) return Outage("interrupted");
    ASSIGN_OR_RETURN(deletions, Look(connections, gap, counted, retains_rows));
  }
  if (deletions.blind_spot.empty() && (*connections.Mapper())->wants_messages())
    deletions.blind_spot = "Events that were written as logical messages have no rows.";
  return deletions;
}

}  // namespace walpost::history
