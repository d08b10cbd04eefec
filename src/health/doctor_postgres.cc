#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "health/doctor_checks.h"
#include "health/health.h"
#include "postgres/quote.h"

namespace walpost::health {
namespace {

// From these releases on, DDL that takes a weak lock can no longer make the decoder miss rows.
constexpr std::array kFirstSoundReleases = {140018, 150013, 160009, 170005};

std::string Release(int version) {
  return absl::StrFormat("%d.%d", version / 10000, version % 10000);
}

int NumberOf(const ServerSettings& settings, const std::string& name) {
  int number = 0;
  return absl::SimpleAtoi(SettingOf(settings, name), &number) ? number : 0;
}

void CheckConnection(const PostgresFacts& postgres, bool polls, Findings& findings) {
  findings.Begin("postgres", "PostgreSQL " + Release(postgres.version) + " answers");
  for (const int sound : kFirstSoundReleases) {
    if (polls || postgres.version / 10000 != sound / 10000 || postgres.version > sound) continue;
    findings.Warn(
        Failure("PostgreSQL %s has known faults in logical decoding", Release(postgres.version))
            .Detail("%s", postgres.version < sound
                              ? "It can miss rows written beside a change of schema."
                              : "A slot can get stuck on a memory allocation error.")
            .Hint("Install %s or later.", Release(sound + 1)));
  }
  findings.Begin("pooler", "the connection is direct");
  if (postgres.pooled) {
    findings.Warn(Failure("postgres.url leads to a connection pooler")
                      .Detail("walpost needs sessions of its own%s.",
                              polls ? ", for its locks" : ", and replication connections")
                      .Hint("Use the server's direct address%s.",
                            polls ? ", unless the pooler is in session mode" : ""));
  }
  findings.Begin("postgres_tls", postgres.remote ? "the server's certificate is verified"
                                                 : "the connection is local");
  if (postgres.remote && (!postgres.encrypted || postgres.sslmode != "verify-full")) {
    findings.Warn(Failure("%s", postgres.encrypted
                                    ? "PostgreSQL's identity is not verified"
                                    : "the connection to PostgreSQL is not encrypted")
                      .Hint("Put sslmode=verify-full and sslrootcert=FILE in postgres.url."));
  }
}

// One finding a table, so that no two hints create the same policy.
void CheckRowSecurity(const Config& config, const TableFacts& table, Findings& findings) {
  const auto stopping = [](const absl::Status& problem, const char* what) -> absl::Status {
    return Error(problem).Detail("%s That stops %s.", DetailOf(problem), what);
  };
  if (!table.marking.ok()) {
    findings.Fail(stopping(table.marking,
                           table.reading.ok()
                               ? "the sent marker"
                               : "the sent marker, backfill, verify, replay, recover and prune"));
  } else if (!table.pruning.ok()) {
    const absl::Status problem =
        stopping(table.pruning,
                 table.reading.ok() ? "prune" : "backfill, verify, replay, recover and prune");
    config.retention().has_older_than() ? findings.Fail(problem) : findings.Warn(problem);
  } else if (!table.reading.ok()) {
    findings.Warn(stopping(table.reading, "backfill, verify, replay, recover and prune"));
  }
}

void CheckTables(const Config& config, const PostgresFacts& postgres, Findings& findings) {
  findings.Begin("privileges", "role " + postgres.role +
                                   (config.source() == Config::POLL ? " may read and mark"
                                                                    : " may stream and read"));
  findings.Fail(postgres.replication);
  findings.Fail(postgres.quarantine);
  const std::string& marker = config.outbox().columns().sent();
  for (const TableFacts& table : postgres.tables) {
    if (!table.may_select) {
      findings.Warn(Failure("role %s cannot read table %s", postgres.role, table.name)
                        .Detail("Streaming works, but backfill, verify, replay and recover do not.")
                        .Hint("Run GRANT SELECT ON %s TO %s.", table.name, postgres.role));
    }
    if (!table.may_mark) {
      findings.Fail(
          Failure("role %s cannot mark rows of table %s as sent", postgres.role, table.name)
              .Hint("Run GRANT UPDATE (%s) ON %s TO %s.", postgres::Identifier(marker), table.name,
                    postgres.role));
    }
  }
  if (postgres.tables.empty()) return;
  findings.Begin("row_security", "no policy keeps a row of the outbox from the role");
  for (const TableFacts& table : postgres.tables) CheckRowSecurity(config, table, findings);
  findings.Begin("columns", "the outbox has every configured column");
  for (const TableFacts& table : postgres.tables) findings.Fail(table.columns);
}

void CheckSlots(const Config& config, const PostgresFacts& postgres, Findings& findings) {
  const ServerSettings& settings = postgres.settings;
  const int cap_mib = NumberOf(settings, "max_slot_wal_keep_size");
  findings.Begin("wal_cap", "a slot can retain at most " + HumanSize(uint64_t{1 << 20} * cap_mib));
  if (cap_mib < 0) findings.Warn(NoWalCap());
  if (const int idle = NumberOf(settings, "idle_replication_slot_timeout"); idle > 0) {
    findings.Warn(Failure("the slot is invalidated if no relay runs for %s",
                          HumanDuration(absl::Seconds(idle)))
                      .Hint("Set idle_replication_slot_timeout above your longest outage."));
  }
  for (const report::Slot& slot : postgres.slots.slots()) {
    if (slot.name() != config.postgres().slot() || !slot.has_safe_wal_bytes() ||
        4 * slot.safe_wal_bytes() >= static_cast<int64_t>(slot.retained_bytes())) {
      continue;
    }
    findings.Fail(Failure("the slot retains %s and is about to be invalidated",
                          HumanSize(slot.retained_bytes()))
                      .Hint("Raise max_slot_wal_keep_size, then see walpost status."));
  }

  findings.Begin("slots", "no other slot is idle, and there is room for more");
  for (const report::Slot& slot : postgres.slots.slots()) {
    if (slot.active() || slot.name() == config.postgres().slot() || slot.restart_lsn().empty())
      continue;
    findings.Warn(Failure("slot %s is idle and retains %s", Quoted(slot.name()),
                          HumanSize(slot.retained_bytes()))
                      .Hint("If nothing will use it again: SELECT pg_drop_replication_slot(%s).",
                            postgres::Literal(slot.name())));
  }
  for (const auto& [limit, used] : {std::pair{"max_replication_slots", postgres.slots.slots_size()},
                                    std::pair{"max_wal_senders", postgres.senders}}) {
    if (used < NumberOf(settings, limit)) continue;
    findings.Warn(Failure("the server has reached %s", limit)
                      .Detail("init, status, tail and recover each need one more for a moment.")
                      .Hint("Raise it and restart PostgreSQL."));
  }
}

void CheckStandbySlots(const PostgresFacts& postgres, const StandbyFacts* standby,
                       Findings& findings) {
  const std::vector<std::string> awaited =
      absl::StrSplit(SettingOf(postgres.settings, "synchronized_standby_slots"),
                     absl::ByAnyChar(", \""), absl::SkipEmpty());
  const std::string own =
      standby == nullptr ? "" : SettingOf(standby->settings, "primary_slot_name");
  if (awaited.empty() || (!own.empty() && std::ranges::count(awaited, own) == 0)) {
    findings.Fail(
        Failure("the stream does not wait for the standby")
            .Detail("Kafka may get events that a failover then erases.")
            .Hint("On the primary, add the standby's slot to synchronized_standby_slots."));
  }
  for (const std::string& name : awaited) {
    if (std::ranges::any_of(postgres.slots.slots(), [&](const report::Slot& slot) {
          return slot.name() == name && slot.active() && slot.plugin().empty();
        })) {
      continue;
    }
    findings.Fail(Failure("no standby streams from slot %s, so no event can pass", Quoted(name))
                      .Hint("Start that standby, or take it out of synchronized_standby_slots."));
  }
}

}  // namespace

void CheckPostgres(const Config& config, const DoctorFacts& facts, Findings& findings) {
  if (!facts.postgres.ok()) {
    findings.Begin("postgres", "");
    return findings.Fail(facts.postgres.status());
  }
  CheckConnection(*facts.postgres, config.source() == Config::POLL, findings);
  if (config.source() == Config::POLL) {
    findings.Begin("polling", "the outbox has a sent marker, and an order");
    findings.Fail(facts.observed.server.status());
    return CheckTables(config, *facts.postgres, findings);
  }
  findings.Begin("settings", "wal_level is logical, and commits never wait for walpost");
  findings.Fail(facts.observed.server.status());
  if (facts.observed.server.ok()) {
    findings.Begin("publication",
                   Quoted(config.postgres().publication()) + " publishes the outbox");
    findings.Fail(facts.observed.server->setup);
  }
  CheckTables(config, *facts.postgres, findings);
  CheckSlots(config, *facts.postgres, findings);
}

void CheckFailover(const DoctorFacts& facts, Findings& findings) {
  const relay::ServerFacts& server = *facts.observed.server;
  findings.Begin("failover",
                 "the standby has a usable copy of the slot, and the stream waits for it");
  if (facts.postgres->version < 170000) {
    return findings.Fail(
        Failure("before PostgreSQL 17, a standby keeps no copy of the slot")
            .Hint("Stop the writers and run walpost drain before the failover, and "
                  "walpost recover after it."));
  }
  if (server.slot && !server.slot->failover) {
    findings.Fail(
        Failure("the slot is not marked for failover").Hint("Restart the relay, which marks it."));
  }
  CheckStandbySlots(*facts.postgres, facts.standby.ok() ? &*facts.standby : nullptr, findings);
  if (!facts.standby.ok()) {
    return findings.Fail(Error(WithContext(facts.standby.status(), "could not ask a standby"))
                             .Hint("Give its address with --standby URL."));
  }
  if (facts.standby->system_id != server.origin.system_id()) {
    return findings.Fail(
        Failure("that standby belongs to another cluster").Hint("Correct --standby."));
  }
  for (const char* name : {"sync_replication_slots", "hot_standby_feedback"}) {
    if (SettingOf(facts.standby->settings, name) != "on")
      findings.Fail(Failure("%s is off on the standby", name).Hint("Turn it on and reload."));
  }
  if (!facts.standby->slot_usable) {
    findings.Fail(
        Failure("the standby has no %scopy of the slot", facts.standby->has_slot ? "usable " : "")
            .Hint("It needs primary_slot_name, and a dbname in primary_conninfo. A new copy "
                  "becomes usable once the relay has moved the slot on."));
  }
}

void CheckUpgrade(const DoctorFacts& facts, Findings& findings) {
  const StatusFacts& observed = facts.observed;
  findings.Begin("upgrade",
                 "no event is waiting: keep the writers stopped, upgrade, then run walpost recover "
                 "--new-cluster");
  const char* const hint = "Stop the writers, then run walpost drain.";
  if (observed.backlog->events > 0) {
    findings.Fail(Failure("%s%s undelivered events are in the slot",
                          observed.backlog->incomplete.ok() ? "" : "at least ",
                          HumanCount(observed.backlog->events))
                      .Detail("An upgrade does not carry them over.")
                      .Hint("%s", hint));
  } else if (!observed.backlog->incomplete.ok()) {
    findings.Fail(
        Error(WithContext(observed.backlog->incomplete, "cannot tell that the slot is drained"))
            .Hint("%s", hint));
  }
  if (const absl::StatusOr<uint64_t>& parked = facts.postgres->parked; !parked.ok()) {
    findings.Fail(WithContext(parked.status(), "cannot tell that the quarantine is empty"));
  } else if (*parked > 0) {
    findings.Fail(Failure("events in quarantine: %s", HumanCount(*parked))
                      .Detail("Their order cannot be kept on another cluster.")
                      .Hint("Retry or drop them; see walpost quarantine list."));
  }
  if (observed.writer) {
    findings.Fail(Failure("a transaction of %s is still writing", Quoted(observed.writer->name))
                      .Hint("%s", hint));
  }
}

}  // namespace walpost::health
