#include "postgres/inspect.h"

#include <charconv>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "config/control.h"
#include "postgres/catalog.h"
#include "postgres/descendants.h"
#include "postgres/wal/replication.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {
namespace {

// The JSON reaches the slot's columns that only later versions have.
constexpr const char* kServer = R"sql(
SELECT (SELECT system_identifier FROM pg_control_system()),
       left(pg_walfile_name(pg_current_wal_lsn()), 8), current_database(), pg_current_wal_flush_lsn(),
       current_setting('wal_level'), current_setting('synchronous_standby_names'),
       current_setting('application_name'),
       p.oid, p.pubinsert, p.pubupdate,
       s.slot_name, s.database, s.plugin, s.two_phase, s.confirmed_flush_lsn, s.restart_lsn,
       s.active_pid,
       coalesce(to_jsonb(s) ->> 'invalidation_reason',
                CASE WHEN s.wal_status = 'lost' THEN 'wal_removed' END),
       to_jsonb(s) ->> 'failover' = 'true', s.safe_wal_size
FROM (SELECT) one LEFT JOIN pg_publication p ON p.pubname = $1
LEFT JOIN pg_replication_slots s ON s.slot_name = $2)sql";

enum ServerColumn : uint8_t {
  kSystemId,
  kTimeline,
  kDatabase,
  kFlushed,
  kWalLevel,
  kSynchronousNames,
  kApplicationName,
  kPublicationOid,
  kPublishesInserts,
  kPublishesUpdates,
  kSlot,
  kSlotDatabase,
  kPlugin,
  kTwoPhase,
  kConfirmed,
  kRestart,
  kHolder,
  kInvalidated,
  kFailover,
  kSafeWal,
};

absl::Status CheckSettings(const Result::Row& server, const PostgresConfig& config) {
  if (server.View(kWalLevel) != "logical") {
    return ConfigError("the server's wal_level is %s, not logical", server.View(kWalLevel))
        .Detail("Only then does the WAL hold what walpost reads.")
        .Hint(
            "Run ALTER SYSTEM SET wal_level = logical and restart PostgreSQL. On a managed "
            "service, turn on logical replication.");
  }
  if (config.allow_synchronous() ||
      !MayBeSynchronous(server.View(kSynchronousNames), server.View(kApplicationName))) {
    return absl::OkStatus();
  }
  return ConfigError("synchronous_standby_names would make walpost a synchronous standby")
      .Detail("It is %s. Commits would wait for Kafka, and count as replicated with no replica.",
              Quoted(server.View(kSynchronousNames)))
      .Hint("List the real standbys by name, or set postgres.allow_synchronous.");
}

absl::StatusOr<relay::SlotFacts> ReadSlot(const Result::Row& server) {
  const auto unusable = [&](const std::string& why) {
    return ConfigError("cannot use replication slot %s: %s", Quoted(server.View(kSlot)), why)
        .Hint(
            "Slot names are shared by the whole server; choose another with --slot or "
            "postgres.slot.");
  };
  if (server.View(kPlugin) != "pgoutput") return unusable("it is not a pgoutput slot");
  if (server.View(kSlotDatabase) != server.View(kDatabase)) {
    return unusable("it belongs to database " + Quoted(server.View(kSlotDatabase)));
  }
  if (server.Bool(kTwoPhase))
    return unusable("it decodes prepared transactions, which may yet roll back");
  relay::SlotFacts slot{.confirmed = server.Position(kConfirmed),
                        .restart = server.Position(kRestart),
                        .holder_pid = static_cast<int>(server.Int(kHolder)),
                        .invalidated = server.Text(kInvalidated),
                        .failover = server.Bool(kFailover)};
  if (!server.IsNull(kSafeWal)) slot.safe_wal_bytes = server.Int(kSafeWal);
  return slot;
}

absl::Status CheckMember(const OutboxTable& table, const std::string& publication,
                         bool publishes_updates) {
  const std::string name = Quoted(table.Display());
  if (table.unlogged) {
    return ConfigError("table %s is unlogged, so its rows never reach the WAL", name)
        .Hint("Run ALTER TABLE %s SET LOGGED.", table.Sql());
  }
  if (!table.in_publication) {
    return ConfigError("table %s is not in publication %s", name, publication)
        .Detail("Rows inserted into it are not streamed.")
        .Hint("Run walpost init, which adds it.");
  }
  if (table.published_as_ancestor) {
    return ConfigError("table %s is a partition, and publication %s sends its rows as its parent's",
                       name, publication)
        .Hint("Name the partitioned table as the outbox.");
  }
  if (!table.row_filter.empty() && publishes_updates) {
    return ConfigError("publication %s has a row filter on table %s, and publishes updates",
                       publication, name)
        .Detail("A row updated into the filter would arrive as a new event.")
        .Hint("Run ALTER PUBLICATION %s SET (publish = 'insert').", publication);
  }
  return absl::OkStatus();
}

}  // namespace

bool MayBeSynchronous(std::string_view synchronous_standby_names,
                      std::string_view application_name) {
  for (const absl::string_view name : absl::StrSplit(
           ToAbsl(synchronous_standby_names), absl::ByAnyChar(" \t,()\""), absl::SkipEmpty())) {
    if (name == "*" || absl::EqualsIgnoreCase(name, ToAbsl(application_name))) return true;
  }
  return false;
}

absl::StatusOr<relay::ServerFacts> InspectServer(Connection& connection, const Config& config,
                                                 const outbox::Mapper& mapper) {
  const PostgresConfig& postgres = config.postgres();
  ASSIGN_OR_RETURN(const Result result,
                   connection.Query(kServer, {postgres.publication(), postgres.slot()}));
  const Result::Row server = result[0];
  RETURN_IF_ERROR(CheckSettings(server, postgres));

  relay::ServerFacts facts;
  facts.wal_end = server.Position(kFlushed);
  if (!server.IsNull(kSlot)) {
    ASSIGN_OR_RETURN(facts.slot, ReadSlot(server));
  }
  Origin& origin = facts.origin;
  origin.set_system_id(static_cast<uint64_t>(server.Int(kSystemId)));
  uint32_t timeline = 0;
  std::from_chars(server.View(kTimeline).begin(), server.View(kTimeline).end(), timeline, 16);
  origin.set_timeline(timeline);
  origin.set_database(server.Text(kDatabase));
  origin.set_slot(postgres.slot());
  origin.set_destination(config::DestinationKey(config));
  origin.set_publication(postgres.publication());
  if (server.Bool(kPublishesInserts)) origin.set_publication_oid(server.Oid(kPublicationOid));

  ASSIGN_OR_RETURN(const OutboxTables tables, FindOutboxTables(connection, config, mapper));
  const std::string publication = Quoted(postgres.publication());
  facts.setup = tables.missing;
  if (server.IsNull(kPublicationOid)) {
    facts.setup.Update(
        ConfigError("publication %s does not exist", publication)
            .Hint("Run walpost init, or name the right one in postgres.publication."));
  } else if (!server.Bool(kPublishesInserts)) {
    facts.setup.Update(
        ConfigError("publication %s does not publish inserts", publication)
            .Hint("Run ALTER PUBLICATION %s SET (publish = 'insert').", publication));
  }
  for (const OutboxTable& table : tables.found) {
    Membership& member = *origin.add_tables();
    member.set_table(table.Display());
    member.set_table_oid(table.oid);
    member.set_published(table.in_publication && !table.unlogged && !table.published_as_ancestor);
    member.set_membership_oid(table.membership_oid);
    facts.setup.Update(CheckMember(table, publication, server.Bool(kPublishesUpdates)));
  }
  return facts;
}

absl::StatusOr<relay::ServerFacts> InspectWithHistory(Connection& connection, const Config& config,
                                                      const outbox::Mapper& mapper,
                                                      const StopFlag& stop) {
  ASSIGN_OR_RETURN(relay::ServerFacts facts, InspectServer(connection, config, mapper));
  RETURN_IF_ERROR(InspectDescendants(connection, config, facts));
  if (facts.origin.timeline() > 1) {
    ASSIGN_OR_RETURN(const Replication replication, Replication::Open(config.postgres(), stop));
    facts.timeline_ends = replication.timeline_ends();
  }
  return facts;
}

absl::StatusOr<Lsn> CaughtUpPosition(Connection& connection) {
  // Rows of asynchronous commits are visible before they are flushed, hence the insert position.
  // The stream stops at what is flushed, and a transaction that takes an id gets the rest flushed.
  ASSIGN_OR_RETURN(const Result result, connection.Query(R"sql(
      SELECT x, CASE WHEN pg_current_wal_flush_lsn() < x THEN pg_current_xact_id() END
      FROM pg_current_wal_insert_lsn() x)sql"));
  return result[0].Position(0);
}

}  // namespace walpost::postgres
