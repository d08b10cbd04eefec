#include <limits>

#include "base/status.h"
#include "base/text.h"
#include "debezium/switch.h"
#include "relay/continuity.h"

namespace walpost::debezium {
namespace {

using Holder = Switch::Holder;

std::pair<uint64_t, uint64_t> Reach(const LastDelivered& last) {
  return {last.commit_lsn(),
          last.has_changes() ? last.changes() : std::numeric_limits<uint64_t>::max()};
}

class Taker {
 public:
  Taker(Connections& connections, const SwitchOptions& options, const Switch& begun)
      : connections_(connections), options_(options), switch_(begun) {}

  absl::StatusOr<report::SwitchReport> Run();

 private:
  const Connector& connector() const { return switch_.connector(); }

  absl::Status Check() const;
  absl::Status CheckStream() const;
  absl::Status CheckOffset(const std::optional<Offset>& offset) const;
  absl::StatusOr<Checkpoint> StartingPoint(const StreamFacts& stream,
                                           const std::optional<Offset>& offset) const;
  absl::Status KeepRelaysOut() const;
  absl::Status Stop();
  absl::Status Adopt();
  absl::StatusOr<LastDelivered> Locate(const Offset& offset);

  Connections& connections_;
  const SwitchOptions& options_;
  const Switch& switch_;
  report::SwitchReport report_;
};

absl::StatusOr<report::SwitchReport> Taker::Run() {
  if (IsLive(switch_.stream()) && switch_.holder() == Holder::kOther) {
    // A relay has the slot already, but the connector may be waiting for it.
    ASSIGN_OR_RETURN(const StreamFacts stream, connections_.ReadStream());
    if (relay::JudgeContinuity(stream.server, stream.control.checkpoint).ok()) {
      if (connector().api() != nullptr) RETURN_IF_ERROR(switch_.StopConnector());
      return switch_.Finish(report_);
    }
  }
  RETURN_IF_ERROR(Check());
  RETURN_IF_ERROR(switch_.Confirm(absl::StrFormat(
      "This will stop %s. Events wait in the slot until walpost runs.", connector().Display())));
  RETURN_IF_ERROR(KeepRelaysOut());
  RETURN_IF_ERROR(Stop());
  if (const absl::Status status = Adopt(); !status.ok()) {
    return WithContext(status,
                       connector().Display() + " is stopped, but the takeover is unfinished");
  }
  return switch_.Finish(report_);
}

// Finds whatever would stop us, while the connector still runs.
absl::Status Taker::Check() const {
  if (connector().facts().drops_slot_on_stop()) {
    return Failure("%s drops its slot when it stops", connector().Display())
        .Detail("Every event that it had not sent by then would be lost.")
        .Hint(
            "Set its slot.drop.on.stop to false while nothing writes to the outbox, since that "
            "change restarts it.");
  }
  if (!connector().offset_is_readable() && !options_.force) {
    return ConfigError("there is no way to read the offset of %s", connector().Display())
        .Detail("Without it, events would be repeated, and an unfinished snapshot go unnoticed.")
        .Hint(
            "Give --connect URL, or set debezium.offsets_topic, debezium.connector and "
            "debezium.topic_prefix, or give --force to go by the slot alone.");
  }
  RETURN_IF_ERROR(CheckStream());
  ASSIGN_OR_RETURN(const std::optional<Offset> offset, connector().ReadOffset());
  RETURN_IF_ERROR(CheckOffset(offset));
  return StartingPoint(switch_.stream(), offset).status();
}

// The columns, the right to stream, and room for a copy of the slot.
absl::Status Taker::CheckStream() const {
  ASSIGN_OR_RETURN(const std::vector<postgres::OutboxTable> tables, connections_.Tables());
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections_.Postgres());
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections_.Mapper());
  for (const postgres::OutboxTable& table : tables) {
    RETURN_IF_ERROR(postgres::CheckStreamedColumns(
        *connection, table, connections_.config().postgres().publication(), *mapper));
  }
  const auto enough = [](const auto&...) { return false; };
  return switch_.Peek({}, enough, enough);
}

absl::Status Taker::CheckOffset(const std::optional<Offset>& offset) const {
  // Debezium takes one unless it is told otherwise.
  const bool takes_snapshot =
      connections_.config().postgres().existing_rows() != PostgresConfig::SKIP;
  if (options_.force || !(offset ? offset->in_snapshot : takes_snapshot)) return absl::OkStatus();
  return Failure("%s has not stored an offset past its snapshot", connector().Display())
      .Detail("The slot does not hold the old rows that it has yet to send.")
      .Hint(
          "Let it finish and store its offset, which it does every minute. Or give --force, and "
          "run walpost verify --repair afterwards.");
}

absl::StatusOr<Checkpoint> Taker::StartingPoint(const StreamFacts& stream,
                                                const std::optional<Offset>& offset) const {
  if (!IsLive(stream) || !stream.server.slot) {
    return relay::JudgeContinuity(stream.server, std::nullopt);
  }
  // A slot ahead of the checkpoint is no gap as far as Debezium has read it since.
  Checkpoint stored = *stream.control.checkpoint;
  const Lsn slot = stream.server.slot->confirmed;
  if (offset ? std::max(offset->commit_end, offset->change) >= slot
             : switch_.holder() == Holder::kDebezium) {
    stored.set_position(std::max(stored.position(), slot.value));
  }
  return relay::JudgeContinuity(stream.server, stored);
}

// With no checkpoint, a relay that is started too early would adopt the slot without the offset.
absl::Status Taker::KeepRelaysOut() const {
  if (switch_.stream().control.checkpoint) return absl::OkStatus();
  ASSIGN_OR_RETURN(relay::ControlStore* const store, connections_.Store());
  ASSIGN_OR_RETURN(const uint64_t generation, store->Claim());
  ControlRecord record;
  Checkpoint& placeholder = *record.mutable_checkpoint();
  *placeholder.mutable_origin() = switch_.stream().server.origin;
  placeholder.set_generation(generation);
  placeholder.set_retired(true);
  return store->Write(record);
}

absl::Status Taker::Stop() {
  if (connector().api() != nullptr) {
    ASSIGN_OR_RETURN(const Connector::State state, connector().ReadState());
    if (!state.failure.empty()) {
      report_.add_notes("The connector had failed, so its last events may be repeated.");
    }
    RETURN_IF_ERROR(switch_.StopConnector());
  } else if (switch_.holder() != Holder::kNobody) {
    options_.instruct(absl::StrFormat(
        "Stop %s now; a pause is not enough. With Strimzi, set spec.state to stopped.",
        connector().Display()));
  } else {
    report_.add_notes("The slot was idle. Make sure that the connector stays stopped.");
  }
  // A task stores its last offset before it lets go of the slot.
  return switch_.Await("the slot to be released", [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Holder holder, switch_.ReadHolder());
    return holder == Holder::kNobody;
  });
}

absl::StatusOr<LastDelivered> Taker::Locate(const Offset& offset) {
  OffsetLocator locator(offset);
  RETURN_IF_ERROR(switch_.Peek({}, std::bind_front(&OffsetLocator::See, &locator),
                               [](const auto&) { return true; }));
  if (locator.in_doubt()) {
    report_.add_notes("The stored offset matches nothing in the slot, so events may be repeated.");
  }
  report_.set_changes_passed_over(locator.changes_covered());
  LastDelivered last = locator.last();
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections_.Mapper());
  last.set_counts_messages(last.has_changes() && mapper->wants_messages());
  return last;
}

absl::Status Taker::Adopt() {
  ASSIGN_OR_RETURN(const std::optional<Offset> offset, connector().ReadOffset());
  RETURN_IF_ERROR(CheckOffset(offset));
  LastDelivered last;
  if (offset) {
    ASSIGN_OR_RETURN(last, Locate(*offset));
  } else {
    report_.add_notes("No stored offset was found, so Debezium's last events may be repeated.");
  }
  absl::Status status;
  RETURN_IF_ERROR(connections_.RewriteCheckpoint([&](const StreamFacts& now) {
    absl::StatusOr<Checkpoint> start = StartingPoint(now, offset);
    status = start.status();
    if (!start.ok()) return now.control.checkpoint.value_or(Checkpoint());
    // If this is a repeat, a relay may have got further since.
    const bool further = Reach(last) > Reach(start->last_delivered());
    if (further) *start->mutable_last_delivered() = last;
    report_.set_changed(further || !IsLive(now) || switch_.holder() != Holder::kNobody);
    // The connector stored none.
    if (report_.changed()) start->clear_receipts_generation();
    return *start;
  }));
  return status;
}

}  // namespace

absl::StatusOr<report::SwitchReport> Takeover(Connections& connections,
                                              const SwitchOptions& options) {
  ASSIGN_OR_RETURN(const Switch begun, Switch::Begin(connections, options));
  return Taker(connections, options, begun).Run();
}

}  // namespace walpost::debezium
