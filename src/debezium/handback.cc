#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/sender.h"
#include "debezium/switch.h"
#include "postgres/inspect.h"
#include "quarantine/tables.h"
#include "relay/continuity.h"

namespace walpost::debezium {
namespace {

using Holder = Switch::Holder;

class Giver {
 public:
  Giver(Connections& connections, const SwitchOptions& options, const Switch& begun)
      : connections_(connections), options_(options), switch_(begun) {}

  absl::StatusOr<report::SwitchReport> Run();

 private:
  const Connector& connector() const { return switch_.connector(); }

  absl::Status Check() const;
  absl::Status CheckQuarantine() const;
  absl::Status AwaitIdleSlot() const;
  absl::StatusOr<Lsn> FinishTransaction(const LastDelivered& last);
  absl::StatusOr<Lsn> Retire();
  absl::Status AdvanceSlot(Lsn boundary) const;
  absl::StatusOr<bool> OffsetHasReached(Lsn boundary) const;
  absl::Status SetOffset(Lsn boundary) const;
  absl::Status Resume() const;

  Connections& connections_;
  const SwitchOptions& options_;
  const Switch& switch_;
  report::SwitchReport report_;
};

absl::StatusOr<report::SwitchReport> Giver::Run() {
  if (switch_.holder() == Holder::kDebezium && !IsLive(switch_.stream())) {
    return switch_.Finish(report_);
  }
  RETURN_IF_ERROR(Check());
  RETURN_IF_ERROR(switch_.Confirm(absl::StrFormat(
      "This will retire walpost's checkpoint, and give the slot to %s.", connector().Display())));
  if (connector().api() != nullptr) RETURN_IF_ERROR(switch_.StopConnector());
  RETURN_IF_ERROR(AwaitIdleSlot());
  // The checkpoint first: it holds the boundary for a repeat, and keeps relays out.
  ASSIGN_OR_RETURN(const Lsn boundary, Retire());
  RETURN_IF_ERROR(AdvanceSlot(boundary));
  RETURN_IF_ERROR(SetOffset(boundary));
  RETURN_IF_ERROR(Resume());
  report_.set_changed(true);
  return switch_.Finish(report_);
}

absl::Status Giver::Check() const {
  const StreamFacts& stream = switch_.stream();
  if (!stream.control.checkpoint) {
    return ConfigError("there is no checkpoint named %s", Quoted(connections_.config().name()))
        .Hint("Run this with the relay's own configuration.");
  }
  if (switch_.holder() == Holder::kDebezium) {
    return Error(SlotIsHeld(stream.server))
        .Hint(
            "Debezium was resumed without a handback. Stop it, or run walpost debezium takeover.");
  }
  if (connector().facts().topic_prefix().empty()) {
    return ConfigError("the connector's topic.prefix is not known")
        .Hint("Give its file with --debezium, or --set debezium.topic_prefix=PREFIX.");
  }
  const Config& config = connections_.config();
  if (!options_.force && (!config.encryption().key_file().empty() ||
                          config.outbox().envelope() != OutboxConfig::NONE)) {
    return Failure("Debezium would send the payloads without walpost's encryption or envelope")
        .Hint("Give --force if the consumers, and whoever can read the topics, may have them so.");
  }
  if (IsLive(stream)) {
    RETURN_IF_ERROR(relay::JudgeContinuity(stream.server, stream.control.checkpoint).status());
  }
  return CheckQuarantine();
}

absl::Status Giver::CheckQuarantine() const {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections_.Postgres());
  ASSIGN_OR_RETURN(const uint64_t parked,
                   quarantine::CountParked(*connection, connections_.config()));
  if (parked == 0 || options_.force) return absl::OkStatus();
  return Failure("the quarantine holds events: %s", HumanCount(parked))
      .Detail("Debezium would never send them.")
      .Hint("Retry or drop them with walpost quarantine, or give --force to leave them there.");
}

absl::Status Giver::AwaitIdleSlot() const {
  if (switch_.holder() != Holder::kNobody) {
    options_.instruct("Stop walpost now with SIGTERM, standbys first.");
  }
  return switch_.Await("the relay to release the slot", [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Holder holder, switch_.ReadHolder());
    return holder == Holder::kNobody;
  });
}

// Sends what Kafka lacks of the last delivered transaction, and gives that transaction's end.
absl::StatusOr<Lsn> Giver::FinishTransaction(const LastDelivered& last) {
  const Lsn commit{last.commit_lsn()};
  // A border, such as a failover leaves, names no transaction.
  if (last.commit_time_us() == 0 || (last.has_changes() && last.changes() == 0)) return commit;
  Sender sender(connections_);
  absl::Status sent;
  Lsn end;
  RETURN_IF_ERROR(switch_.Peek(
      last,
      [&](const relay::Item& item, relay::Position position, const pgoutput::Frame&) {
        if (position.commit_lsn != commit) return position.commit_lsn < commit;
        if (item.kind == relay::Item::Kind::kBegin) {
          return !item.time_is_stable ||
                 absl::ToUnixMicros(item.commit_time) == last.commit_time_us();
        }
        if (item.kind == relay::Item::Kind::kCommit) end = item.lsn;
        return !end;
      },
      [&](const postgres::PeekedEvent& event) {
        sent = event.fault.ok() ? sender.Send(event.record) : event.fault;
        return sent.ok();
      }));
  if (Undeliverable.Is(sent)) {
    return Error(WithContext(sent, "cannot finish the transaction in which the relay stopped"))
        .Hint("Start the relay, mend or skip the event that halts it, and then hand back.");
  }
  RETURN_IF_ERROR(sent);
  if (!end) return relay::HistoryReplaced(last);
  RETURN_IF_ERROR(sender.Flush());
  report_.set_events_sent(sender.delivered());
  return end;
}

// Gives the position before which Kafka has everything, and after which nothing.
absl::StatusOr<Lsn> Giver::Retire() {
  ASSIGN_OR_RETURN(const StreamFacts stream, connections_.ReadStream());
  const Checkpoint stored = stream.control.checkpoint.value_or(Checkpoint());
  if (stored.retired()) {
    // LSNs of another server, or from before a failover, say nothing about this slot.
    const bool same_history = stored.origin().system_id() == stream.server.origin.system_id() &&
                              stored.origin().timeline() == stream.server.origin.timeline() &&
                              stored.origin().slot() == stream.server.origin.slot();
    return same_history ? Lsn{stored.position()} : Lsn{};
  }
  RETURN_IF_ERROR(CheckQuarantine());
  ASSIGN_OR_RETURN(Checkpoint retired,
                   relay::JudgeContinuity(stream.server, stream.control.checkpoint));
  if (Lsn{retired.last_delivered().commit_lsn()} >= stream.server.slot->confirmed) {
    ASSIGN_OR_RETURN(const Lsn end, FinishTransaction(retired.last_delivered()));
    retired.set_position(std::max(retired.position(), end.value));
    if (end.value > retired.last_delivered().commit_lsn()) {
      retired.mutable_last_delivered()->clear_changes();
    }
  }
  retired.set_retired(true);
  bool untouched = false;
  RETURN_IF_ERROR(connections_.RewriteCheckpoint([&](const StreamFacts& now) {
    const Checkpoint latest = now.control.checkpoint.value_or(stored);
    untouched = latest.generation() == stored.generation();
    return untouched ? retired : latest;
  }));
  if (untouched) return Lsn{retired.position()};
  return InUse("a relay ran during the handback").Hint("Stop every relay, then try again.");
}

absl::Status Giver::AdvanceSlot(Lsn boundary) const {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections_.Postgres());
  connection->set_timeout(std::max(options_.timeout, postgres::Connection::kDefaultTimeout));
  return connection->Execute(
      "SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots "
      "WHERE slot_name = $1 AND confirmed_flush_lsn < $2",
      {connections_.config().postgres().slot(), boundary.ToString()});
}

absl::StatusOr<bool> Giver::OffsetHasReached(Lsn boundary) const {
  ASSIGN_OR_RETURN(const std::optional<Offset> offset, connector().ReadOffset());
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections_.Postgres());
  ASSIGN_OR_RETURN(const Lsn end, postgres::CaughtUpPosition(*connection));
  // One past the end is of another history, and Debezium would pass over events up to it.
  return !boundary || (offset && offset->commit_end >= boundary && offset->commit_end <= end);
}

// The offset is replaced, never deleted: without one, a connector with snapshot.mode=initial sends
// the table again and passes over what the slot holds.
absl::Status Giver::SetOffset(Lsn boundary) const {
  ASSIGN_OR_RETURN(const bool reached, OffsetHasReached(boundary));
  if (reached) return absl::OkStatus();
  const std::string request = OffsetsRequest(connector().facts().topic_prefix(), boundary);
  if (connector().api() != nullptr) {
    RETURN_IF_ERROR(connector().api()->Call("PATCH", "/offsets", request).status());
  } else {
    options_.instruct(absl::StrFormat(
        "While %s is stopped, alter its offsets to these, through PATCH /connectors/NAME/offsets "
        "or Strimzi's spec.alterOffsets:\n%s",
        connector().Display(), request));
  }
  if (!connector().offset_is_readable()) return absl::OkStatus();
  return switch_.Await("the new offset", [&] { return OffsetHasReached(boundary); });
}

absl::Status Giver::Resume() const {
  if (connector().api() != nullptr) {
    RETURN_IF_ERROR(connector().api()->Call("PUT", "/resume").status());
  } else {
    options_.instruct(absl::StrFormat("Then resume %s. With Strimzi, set spec.state to running.",
                                      connector().Display()));
  }
  return switch_.Await(connector().Display() + " to stream", [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Holder holder, switch_.ReadHolder());
    if (connector().api() == nullptr) return holder == Holder::kDebezium;
    ASSIGN_OR_RETURN(const Connector::State state, connector().ReadState());
    if (state.failure.empty()) return state.running && holder != Holder::kNobody;
    return Failure("%s failed to start", connector().Display())
        .Detail("It said: %s", state.failure)
        .Hint(
            "The slot keeps every event. Mend that and run this again, or run walpost debezium "
            "takeover.");
  });
}

}  // namespace

absl::StatusOr<report::SwitchReport> Handback(Connections& connections,
                                              const SwitchOptions& options) {
  ASSIGN_OR_RETURN(const Switch begun, Switch::Begin(connections, options));
  return Giver(connections, options, begun).Run();
}

}  // namespace walpost::debezium
