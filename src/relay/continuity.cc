#include "relay/continuity.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace walpost::relay {
namespace {

constexpr const char* kRecover = "Run walpost recover to send what is missing.";

std::string SafeUpTo(const Checkpoint& stored) {
  std::string text =
      absl::StrFormat("Every event is delivered up to %s", Lsn{stored.position()}.ToString());
  if (const int64_t time = stored.last_delivered().commit_time_us(); time != 0) {
    text += ", the last of them committed at " + HumanTime(absl::FromUnixMicros(time));
  }
  return text;
}

std::string NameOfDestination(const Origin& origin) {
  return origin.destination().empty() ? "kafka" : origin.destination();
}

absl::Status NotSetUp(const Origin& origin) {
  return ConfigError("replication slot %s does not exist", Quoted(origin.slot()))
      .Detail("There is no checkpoint either, so walpost is not set up for database %s.",
              Quoted(origin.database()))
      .Hint("Run walpost init, or walpost run --init.");
}

absl::Status JudgeIdentity(const Origin& current, const Origin& stored) {
  if (current.system_id() == stored.system_id() && current.database() == stored.database() &&
      current.slot() == stored.slot()) {
    return absl::OkStatus();
  }
  const auto describe = [](const Origin& origin) {
    return absl::StrFormat("slot %s of database %s on system %d", Quoted(origin.slot()),
                           Quoted(origin.database()), origin.system_id());
  };
  return ContinuityError("the checkpoint belongs to another stream")
      .Detail(
          "It was written for %s, and this is %s. The server was restored from a dump or "
          "upgraded, or two relays share one name.",
          describe(stored), describe(current))
      .Hint(
          "Give each relay a name of its own. If this server replaces the old one, run walpost "
          "recover --new-cluster.");
}

absl::Status JudgeSlot(const ServerFacts& server, const Checkpoint& stored) {
  const std::string slot = Quoted(server.origin.slot());
  if (!server.slot) {
    return ContinuityError("replication slot %s is gone", slot)
        .Detail(
            "%s; later ones may be missing. The slot was dropped, or a failover or restore did "
            "not keep it.",
            SafeUpTo(stored))
        .Hint(kRecover);
  }
  if (!server.slot->invalidated.empty()) {
    return ContinuityError("replication slot %s was invalidated: %s", slot,
                           server.slot->invalidated)
        .Detail("%s; later ones can no longer be read from the slot.", SafeUpTo(stored))
        .Hint(kRecover);
  }
  if (server.slot->confirmed > Lsn{stored.position()}) {
    return ContinuityError("replication slot %s is ahead of the checkpoint", slot)
        .Detail(
            "%s, but the slot is at %s. Something else advanced or re-created it, and events "
            "in the %s between may be missing.",
            SafeUpTo(stored), server.slot->confirmed.ToString(),
            HumanSize(BytesBetween(Lsn{stored.position()}, server.slot->confirmed)))
        .Hint(kRecover);
  }
  return absl::OkStatus();
}

// After a failover, LSNs past the switch point name other records than they did before.
absl::Status FollowTimeline(const ServerFacts& server, Checkpoint& checkpoint) {
  const uint32_t old_timeline = checkpoint.origin().timeline();
  const auto ancestor = server.timeline_ends.find(old_timeline);
  if (ancestor == server.timeline_ends.end()) {
    return ContinuityError("the checkpoint's timeline %d is not in the server's history",
                           old_timeline)
        .Detail(
            "The server is on timeline %d. It was restored from a backup, or is a former "
            "primary, or two relays share one name.",
            server.origin.timeline())
        .Hint("Check that this is the right server, then run walpost recover.");
  }
  const Lsn switch_point = ancestor->second;
  if (server.slot->confirmed > switch_point) {
    return ContinuityError("replication slot %s is past the point of failover",
                           Quoted(server.origin.slot()))
        .Detail("Timeline %d ended at %s, but the slot is at %s; events between may be missing.",
                old_timeline, switch_point.ToString(), server.slot->confirmed.ToString())
        .Hint(kRecover);
  }
  checkpoint.mutable_origin()->set_timeline(server.origin.timeline());
  checkpoint.set_position(std::min(checkpoint.position(), switch_point.value));
  if (Lsn{checkpoint.last_delivered().commit_lsn()} >= switch_point) {
    LastDelivered& border = *checkpoint.mutable_last_delivered();
    border.set_commit_lsn(switch_point.value);
    border.set_changes(0);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SlotIsAnothers(const Origin& origin) {
  return ConfigError("replication slot %s is not set up for destination %s", Quoted(origin.slot()),
                     NameOfDestination(origin))
      .Detail("It may hold events that are meant for another, which would never get them.")
      .Hint(
          "Run walpost init with a --slot of its own; to look at events, use walpost tail. If this "
          "is its "
          "own slot, and the checkpoint was lost, run walpost init --adopt.");
}

absl::Status HistoryReplaced(const LastDelivered& last) {
  return ContinuityError("the server's history was replaced")
      .Detail(
          "The transaction that committed at %s (%s) was delivered, but the server does not have "
          "it. It "
          "was restored from a backup or a disk snapshot.",
          Lsn{last.commit_lsn()}.ToString(), HumanTime(absl::FromUnixMicros(last.commit_time_us())))
      .Hint(kRecover);
}

absl::Status JudgePublication(const Origin& current, Origin& known) {
  const std::string publication = Quoted(known.publication());
  const auto broken = [](Error error) {
    return error.Detail("The server does not send what was inserted while it was unpublished.")
        .Hint(kRecover);
  };
  if (current.publication_oid() != known.publication_oid()) {
    return broken(ContinuityError("publication %s was %s", publication,
                                  current.publication_oid() == 0
                                      ? "dropped, or no longer publishes inserts"
                                      : "replaced by another"));
  }
  for (const Membership& table : current.tables()) {
    auto& tables = *known.mutable_tables();
    const auto before = std::ranges::find_if(tables, [&](const Membership& other) {
      return other.table_oid() == table.table_oid() || other.table() == table.table();
    });
    if (before == tables.end()) {
      if (table.published()) *tables.Add() = table;
    } else if (table.published() && table.membership_oid() == before->membership_oid()) {
      *before = table;
    } else {
      return broken(ContinuityError("table %s %s publication %s", Quoted(table.table()),
                                    table.published() ? "left and rejoined" : "left", publication));
    }
  }
  return absl::OkStatus();
}

absl::Status JudgeQuarantine(Lsn expected, Lsn found) {
  if (found >= expected) return absl::OkStatus();
  return ContinuityError("the quarantine table has lost events")
      .Detail(
          "The last were parked at %s, but the table goes only up to %s. A failover or restore did "
          "not keep them, the table was dropped, or delivery.quarantine_table was changed.",
          expected.ToString(), found.ToString())
      .Hint(kRecover);
}

Checkpoint CheckpointAtSlot(const ServerFacts& server) {
  Checkpoint checkpoint;
  Origin& origin = *checkpoint.mutable_origin();
  origin = server.origin;
  origin.clear_tables();
  for (const Membership& table : server.origin.tables()) {
    if (table.published()) *origin.add_tables() = table;
  }
  checkpoint.set_position(server.slot ? server.slot->confirmed.value : 0);
  return checkpoint;
}

absl::StatusOr<Checkpoint> JudgeHistory(const ServerFacts& server,
                                        const std::optional<Checkpoint>& stored) {
  if (!stored) {
    if (!server.slot) return NotSetUp(server.origin);
    Checkpoint adopted = CheckpointAtSlot(server);
    RETURN_IF_ERROR(JudgeSlot(server, adopted));
    RETURN_IF_ERROR(server.setup);
    return adopted;
  }
  if (stored->retired()) {
    return ConfigError("replication slot %s was given up on purpose",
                       Quoted(stored->origin().slot()))
        .Detail("It was dropped or handed back to Debezium. %s.", SafeUpTo(*stored))
        .Hint("Run walpost init to start afresh, or walpost debezium takeover.");
  }
  RETURN_IF_ERROR(JudgeIdentity(server.origin, stored->origin()));
  if (server.origin.destination() != stored->origin().destination()) {
    return Error(SlotIsAnothers(server.origin))
        .Detail("Its events go to %s, which would never get those that went elsewhere.",
                NameOfDestination(stored->origin()))
        .Hint("Set destination back, or use a --slot and a name of its own.");
  }
  if (!stored->gap().empty()) {
    return ContinuityError("%s", stored->gap())
        .Detail("An earlier run found this, and events may be missing since.")
        .Hint(kRecover);
  }
  RETURN_IF_ERROR(JudgeSlot(server, *stored));
  Checkpoint checkpoint = *stored;
  if (server.origin.timeline() != stored->origin().timeline()) {
    RETURN_IF_ERROR(FollowTimeline(server, checkpoint));
  }
  if (server.origin.publication() != stored->origin().publication() &&
      server.origin.publication_oid() != stored->origin().publication_oid()) {
    return ContinuityError("the checkpoint was written for publication %s, not %s",
                           Quoted(stored->origin().publication()),
                           Quoted(server.origin.publication()))
        .Hint("Set postgres.publication back, or run walpost recover to change over.");
  }
  return checkpoint;
}

absl::StatusOr<Checkpoint> JudgeContinuity(const ServerFacts& server,
                                           const std::optional<Checkpoint>& stored) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, JudgeHistory(server, stored));
  RETURN_IF_ERROR(JudgePublication(server.origin, *checkpoint.mutable_origin()));
  return checkpoint;
}

}  // namespace walpost::relay
