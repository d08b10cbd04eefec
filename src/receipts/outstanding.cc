#include "receipts/outstanding.h"

#include "absl/hash/hash.h"
#include "base/status.h"
#include "base/text.h"
#include "command/delivered.h"
#include "command/progress_bar.h"
#include "kafka/checkpoint_store.h"
#include "postgres/inspect.h"
#include "postgres/wal/peek.h"
#include "relay/continuity.h"

namespace walpost::receipts {
namespace {

// A healthy relay has caught up by then, even an idle one.
constexpr absl::Duration kCatchUpTime = absl::Seconds(2);

uint64_t HashWithLane(const outbox::Record& record) {
  return absl::HashOf(record.id, record.topic, record.key);
}

// The relay parks an event that has no id under its position.
bool IsPosition(const std::string& id) {
  const size_t colon = id.find(':');
  return colon != std::string::npos && Lsn::Parse(id.substr(0, colon)).has_value();
}

}  // namespace

absl::Status CheckQuarantineKept(Connections& connections, const relay::ControlState& control) {
  const Lsn expected{control.checkpoint ? control.checkpoint->parked_lsn() : 0};
  if (!expected) return absl::OkStatus();
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const Lsn found, quarantine::ReadParkedMark(*connection, connections.config()));
  return relay::JudgeQuarantine(expected, found);
}

bool OnlySlotMoved(const Standing& standing) {
  std::optional<Checkpoint> moved = standing.control.checkpoint;
  const std::optional<relay::SlotFacts>& slot = standing.server.slot;
  if (!moved || !slot || slot->confirmed <= Lsn{moved->position()}) return false;
  moved->set_position(slot->confirmed.value);
  return standing.server.setup.ok() && relay::JudgeContinuity(standing.server, moved).ok();
}

absl::StatusOr<Outstanding> Outstanding::Find(Connections& connections) {
  Outstanding outstanding;
  outstanding.polled_ = connections.config().source() == Config::POLL;
  if (!outstanding.polled_) RETURN_IF_ERROR(outstanding.FindInFlight(connections));
  // In this order, since an event goes from the slot into quarantine, and never back.
  RETURN_IF_ERROR(outstanding.FindHeldBack(connections));
  return outstanding;
}

absl::StatusOr<Outstanding> Outstanding::WithoutSlot(Connections& connections) {
  Outstanding outstanding;
  RETURN_IF_ERROR(outstanding.FindHeldBack(connections));
  return outstanding;
}

absl::Status Outstanding::FindInFlight(Connections& connections) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const Lsn x, postgres::CaughtUpPosition(*connection));
  ASSIGN_OR_RETURN(standing_, connections.ReadStanding());
  const absl::StatusOr<Lsn> delivered = DeliveredUpTo(standing_);
  doubt_ = delivered.status();
  if (delivered.ok() ? x <= *delivered : !OnlySlotMoved(standing_)) return absl::OkStatus();
  const bool flowing =
      delivered.ok() && standing_.server.slot->holder_pid != 0 && !standing_.control.orders.pause;
  if (flowing && AwaitDelivered(connections, x, kCatchUpTime).value_or(false))
    return absl::OkStatus();
  RETURN_IF_ERROR(Peek(connections, x));
  // The copy tells the truth only if nothing but the relay had moved the slot.
  ASSIGN_OR_RETURN(standing_, connections.ReadStanding());
  doubt_.Update(DeliveredUpTo(standing_).status());
  return absl::OkStatus();
}

absl::Status Outstanding::Peek(Connections& connections, Lsn until) {
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections.Mapper());
  postgres::WalSource source([&] { return connections.config(); }, *mapper, connections.stop(),
                             postgres::WalSource::Slot::kCopy);
  const absl::StatusOr<bool> open = source.Open();
  if (!open.ok()) return WithContext(open.status(), "could not see which events are in flight");
  if (!*open) return Outage("the replication slot went away");
  ProgressBar bar("reading what the slot still holds", 0);
  const auto note = [&](const postgres::PeekedEvent& event) {
    bar.Add();
    const uint64_t id = absl::HashOf(event.record.id);
    in_flight_.insert(id);
    in_flight_to_.insert(event.fault.ok() ? HashWithLane(event.record) : id);
    any_nameless_ |= !event.fault.ok() && event.record.id.empty();
    return true;
  };
  // Even what the checkpoint calls delivered counts: a restored server reuses those positions.
  return postgres::PeekEvents(source, {.until = until}, connections.stop(), note);
}

absl::Status Outstanding::FindHeldBack(Connections& connections) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(parked_, quarantine::ReadParkedIds(*connection, connections.config()));
  for (const auto& [id, at_fault] : parked_) any_nameless_ |= IsPosition(id);
  ASSIGN_OR_RETURN(kafka::CheckpointStore* const store, connections.Store());
  ASSIGN_OR_RETURN(standing_.control, store->Read());
  absl::Status kept =
      polled_ ? absl::OkStatus() : CheckQuarantineKept(connections, standing_.control);
  if (!ContinuityError.Is(kept)) return kept;
  doubt_.Update(kept);
  return absl::OkStatus();
}

Outstanding::Reason Outstanding::Of(std::string_view id) const {
  if (standing_.control.orders.skips.contains(id)) return Reason::kSkipped;
  if (parked_.contains(ToAbsl(id))) return Reason::kParked;
  return in_flight_.contains(absl::HashOf(id)) ? Reason::kInFlight : Reason::kNone;
}

Outstanding::Reason Outstanding::Of(const SelectedRow& row) const {
  const Reason reason = Of(row.record.id);
  return reason == Reason::kNone && polled_ && !row.marked ? Reason::kInFlight : reason;
}

Outstanding::Reason Outstanding::OfExactly(const SelectedRow& row) const {
  const Reason reason = Of(row);
  if (reason != Reason::kInFlight || polled_ || !row.fault.ok()) return reason;
  const bool same = in_flight_to_.contains(HashWithLane(row.record)) ||
                    in_flight_to_.contains(absl::HashOf(row.record.id));
  return same ? reason : Reason::kNone;
}

bool Outstanding::WasAtFault(std::string_view id) const {
  const auto parked = parked_.find(ToAbsl(id));
  return Of(id) == Reason::kSkipped || (parked != parked_.end() && parked->second);
}

void Count(Outstanding::Reason reason, report::Unsent& unsent) {
  if (reason == Outstanding::Reason::kInFlight) unsent.set_in_flight(unsent.in_flight() + 1);
  if (reason == Outstanding::Reason::kParked) unsent.set_parked(unsent.parked() + 1);
  if (reason == Outstanding::Reason::kSkipped) unsent.set_skipped(unsent.skipped() + 1);
}

}  // namespace walpost::receipts
