#include "setup/slots.h"

#include <glog/logging.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/backlog.h"
#include "command/sender.h"
#include "postgres/inspect.h"
#include "relay/continuity.h"

namespace walpost::setup {
namespace {

constexpr absl::Duration kCountingTime = absl::Seconds(20);

constexpr const char* kSlots = R"sql(
SELECT slot_name, database, plugin, active,
       concat_ws(' at ', nullif(a.application_name, ''), host(a.client_addr)),
       confirmed_flush_lsn, restart_lsn, pg_current_wal_lsn(), wal_status, safe_wal_size,
       to_jsonb(s) ->> 'failover' = 'true', temporary
FROM pg_replication_slots s LEFT JOIN pg_stat_activity a ON a.pid = s.active_pid ORDER BY 1)sql";

absl::Status NoSuchSlot(const Config& config) {
  return ConfigError("replication slot %s does not exist", Quoted(config.postgres().slot()))
      .Hint("walpost slot list shows the server's slots, and walpost init creates this one.");
}

struct Loss {
  uint64_t events = 0;
  std::string first;        // Names the oldest of them.
  absl::Status incomplete;  // Why there may be more.
  bool any() const { return events > 0 || !incomplete.ok(); }

  std::string Describe() const {
    if (events == 0) {
      return incomplete.ok()
                 ? "No undelivered event is in it."
                 : "Its undelivered events cannot be counted: " + MessageOf(incomplete) + ".";
    }
    return absl::StrFormat("%s%s undelivered event%s would be lost, starting with %s.",
                           incomplete.ok() ? "" : "At least ", HumanCount(events),
                           events == 1 ? "" : "s", first);
  }
};

absl::StatusOr<report::SlotChange> Authorise(Connections& connections, const StreamFacts& stream,
                                             Lsn until, const char* verb,
                                             const SlotChangeOptions& options) {
  const std::string& slot = stream.server.origin.slot();
  if (stream.server.slot->holder_pid != 0) return SlotIsHeld(stream.server);
  Loss loss;
  loss.incomplete = PeekBacklog(
      connections, stream, until, kCountingTime, [&](const postgres::PeekedEvent& event) {
        if (loss.events++ == 0)
          loss.first = absl::StrFormat("%s, committed at %s", Quoted(event.record.id),
                                       HumanTime(event.commit_time));
        return true;
      });
  if (connections.stop().raised()) return Outage("interrupted");
  if (loss.any() && !options.force) {
    return Failure("refusing to %s replication slot %s", verb, Quoted(slot))
        .Detail("%s", loss.Describe())
        .Hint(
            "Deliver them first with walpost run --until-caught-up, or give --force to lose them.");
  }
  if (!options.confirm(absl::StrFormat("This will %s replication slot %s. %s", verb, Quoted(slot),
                                       loss.Describe()))) {
    return Failure("called off; nothing was changed");
  }
  report::SlotChange change;
  change.set_name(slot);
  if (loss.incomplete.ok()) change.set_events_lost(loss.events);
  return change;
}

// A checkpoint under our name may be another stream's, and then it is not ours to change.
bool IsOurs(const StreamFacts& stream) {
  const std::optional<Checkpoint>& stored = stream.control.checkpoint;
  return stored && stored->origin().slot() == stream.server.origin.slot() &&
         stored->origin().database() == stream.server.origin.database() &&
         stored->origin().system_id() == stream.server.origin.system_id();
}

// So that they count as missing, and yet are sent only if an operator asks. Gives whether that
// could be done for all.
bool RecordPassedOver(Connections& connections, const StreamFacts& stream, Lsn until) {
  Sender sender(connections);
  absl::Status noted;
  const absl::Status read = PeekBacklog(
      connections, stream, until, absl::InfiniteDuration(),
      [&](const postgres::PeekedEvent& event) {
        return (noted = sender.Note(ReceiptBatch::PASSED_OVER, event.record.receipt)).ok();
      });
  return read.ok() && noted.ok() && sender.Flush().ok();
}

absl::Status Retire(Connections& connections) {
  return connections.RewriteCheckpoint([](const StreamFacts& now) {
    Checkpoint retired = now.control.checkpoint.value_or(Checkpoint());
    retired.set_retired(true);
    return retired;
  });
}

}  // namespace

absl::StatusOr<report::SlotList> ListSlots(postgres::Connection& connection) {
  ASSIGN_OR_RETURN(const postgres::Result rows, connection.Query(kSlots));
  report::SlotList list;
  for (const postgres::Result::Row row : rows) {
    report::Slot& slot = *list.add_slots();
    slot.set_name(row.Text(0));
    slot.set_database(row.Text(1));
    slot.set_plugin(row.Text(2));
    slot.set_active(row.Bool(3));
    slot.set_holder(row.Text(4));
    slot.set_confirmed_lsn(row.Text(5));
    slot.set_restart_lsn(row.Text(6));
    if (!row.IsNull(5)) slot.set_lag_bytes(BytesBetween(row.Position(5), row.Position(7)));
    if (!row.IsNull(6)) slot.set_retained_bytes(BytesBetween(row.Position(6), row.Position(7)));
    slot.set_wal_status(row.Text(8));
    if (!row.IsNull(9)) slot.set_safe_wal_bytes(row.Int(9));
    slot.set_failover(row.Bool(10));
    slot.set_temporary(row.Bool(11));
  }
  return list;
}

absl::StatusOr<report::Slot> SlotStatus(Connections& connections) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const report::SlotList list, ListSlots(*connection));
  for (const report::Slot& slot : list.slots()) {
    if (slot.name() == connections.config().postgres().slot()) return slot;
  }
  return NoSuchSlot(connections.config());
}

absl::StatusOr<report::SlotChange> DropSlot(Connections& connections,
                                            const SlotChangeOptions& options) {
  RETURN_IF_ERROR(connections.LockSlot());
  absl::StatusOr<StreamFacts> stream = connections.ReadStream();
  if (!stream.ok() && options.force) {
    // A full disk cannot wait for Kafka. The checkpoint stays, so the next run reports the gap.
    ASSIGN_OR_RETURN(relay::ServerFacts server, connections.Inspect());
    LOG(WARNING) << "the checkpoint is left as it is: " << MessageOf(stream.status());
    stream = StreamFacts{std::move(server)};
  }
  RETURN_IF_ERROR(stream.status());
  const bool live = IsOurs(*stream) && !stream->control.checkpoint->retired();
  report::SlotChange change;
  if (stream->server.slot) {
    ASSIGN_OR_RETURN(const Lsn end, postgres::CaughtUpPosition(**connections.Postgres()));
    ASSIGN_OR_RETURN(change, Authorise(connections, *stream, end, "drop", options));
  } else if (!live) {
    return NoSuchSlot(connections.config());
  } else if (!options.force) {
    return Failure("replication slot %s is already gone, and events may be missing",
                   Quoted(stream->server.origin.slot()))
        .Hint(
            "Run walpost recover to send them, or give --force to retire the checkpoint without.");
  }
  // The checkpoint first: a slot that outlives it is harmless, while the reverse looks like a loss.
  if (live) RETURN_IF_ERROR(Retire(connections));
  change.set_name(stream->server.origin.slot());
  if (stream->server.slot)
    RETURN_IF_ERROR(
        (*connections.Postgres())->Execute("SELECT pg_drop_replication_slot($1)", {change.name()}));
  change.set_action("dropped");
  return change;
}

absl::StatusOr<report::SlotChange> AdvanceSlot(Connections& connections, std::optional<Lsn> to,
                                               const SlotChangeOptions& options) {
  RETURN_IF_ERROR(connections.LockSlot());
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const StreamFacts stream, connections.ReadStream());
  if (!stream.server.slot) return NoSuchSlot(connections.config());
  if (!stream.server.slot->invalidated.empty() || (stream.control.checkpoint && !IsOurs(stream))) {
    return relay::JudgeContinuity(stream.server, stream.control.checkpoint).status();
  }
  const Lsn from = stream.server.slot->confirmed;
  const Lsn target = to.value_or(stream.server.wal_end);
  if (target < from || target > stream.server.wal_end) {
    return ConfigError("cannot advance the slot to %s", target.ToString())
        .Hint("Choose a position from %s, where it is, to %s, where the WAL ends.", from.ToString(),
              stream.server.wal_end.ToString());
  }
  ASSIGN_OR_RETURN(report::SlotChange change,
                   Authorise(connections, stream, target, "advance", options));
  const bool accounted = (change.has_events_lost() && change.events_lost() == 0) ||
                         RecordPassedOver(connections, stream, target);
  // The checkpoint first: a slot that stays behind it loses nothing.
  RETURN_IF_ERROR(connections.RewriteCheckpoint([&](const StreamFacts& now) {
    // While the publication is broken there is nothing to start afresh from, so the break stays on
    // record for recover.
    const std::optional<Checkpoint>& stored = now.control.checkpoint;
    Checkpoint moved = stored && !now.server.setup.ok()
                           ? *stored
                           : relay::JudgeContinuity(now.server, stored)
                                 .value_or(relay::CheckpointAtSlot(now.server));
    moved.set_position(std::max(moved.position(), target.value));
    if (!accounted) moved.clear_receipts_generation();
    return moved;
  }));
  connection->set_timeout(absl::InfiniteDuration());
  ASSIGN_OR_RETURN(const postgres::Result moved,
                   connection->Query("SELECT end_lsn FROM pg_replication_slot_advance($1, $2)",
                                     {change.name(), target.ToString()}));
  change.set_action("advanced");
  change.set_confirmed_lsn(moved[0].Text(0));
  return change;
}

}  // namespace walpost::setup
