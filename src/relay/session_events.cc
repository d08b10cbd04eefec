// What a session does with an event: send it, skip it, park it, or halt on it.

#include <glog/logging.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "outbox/event_name.h"
#include "outbox/topic_fault.h"
#include "relay/halt.h"
#include "relay/session.h"

namespace walpost::relay {
namespace {

using Lacks = ParkedEvent::Lacks;

// Reached only while the control store is stuck and the destination is not.
constexpr size_t kMostUnstoredReceipts = size_t{1} << 19;
constexpr absl::Duration kHaltRetryInterval = absl::Seconds(1);
// PostgreSQL takes a gigabyte in one statement, and bytes travel as hex.
constexpr size_t kLargestParked = size_t{256} << 20;

}  // namespace

// Gives the held event to the publisher, unless something says to wait.
absl::Status Session::Offer() {
  // Released events go first, or a suspect among them would never find the relay drained.
  if (!may_send() || now_ < offer_again_ || (quarantine_ && quarantine_->next() != nullptr))
    return absl::OkStatus();
  if (ledger_.bytes() >= context_.options.buffer_bytes) return absl::OkStatus();
  if ((context_.barrier && position_ >= *context_.barrier) ||
      ledger_.receipts().size() >= kMostUnstoredReceipts) [[unlikely]] {
    awaits_checkpoint_ = true;
    return absl::OkStatus();
  }

  if (absl::Status mapped = context_.source.Map(position_, record_); !mapped.ok()) [[unlikely]] {
    return Reject(mapped, outbox::IsTopicFault(mapped) ? Lacks::kTopic : Lacks::kContent);
  }
  if (record_.filtered && record_.receipt.identity != 0) {
    ledger_.Ack(Enter(0, record_.receipt, ReceiptBatch::FILTERED));
    return absl::OkStatus();
  }
  if (record_.filtered) {
    holding_ = false;
    ClearHalt(position_);
    return absl::OkStatus();
  }
  const auto way = quarantine_ ? quarantine_->WayOf(record_, position_) : Quarantine::Way::kFree;
  if (way == Quarantine::Way::kBlocked && record_.size() <= kLargestParked) [[unlikely]] {
    Park("", Lacks::kNothing);
    return absl::OkStatus();
  }
  if (way != Quarantine::Way::kFree) [[unlikely]] {
    awaits_checkpoint_ = true;
    return absl::OkStatus();
  }
  const absl::StatusOr<bool> taken = Send(record_, position_, ledger_.next_ticket());
  if (!taken.ok()) [[unlikely]]
    return Reject(taken.status(), Lacks::kNothing);
  if (*taken) Enter(record_.size() + kRecordOverhead, record_.receipt);
  return absl::OkStatus();
}

absl::StatusOr<bool> Session::Send(const outbox::Record& record, Position position, Ticket ticket) {
  const bool suspect = context_.refusals.IsSuspect(position);
  if (!suspect && !after_verdict_) [[likely]]
    return context_.publisher.Send(record, ticket);
  // A refusal ends the session, so all before a suspect is recorded first. So is what became of a
  // culprit, or the next one would undo it, and the two would take turns for ever.
  if (!drained()) {
    awaits_checkpoint_ = true;
    return false;
  }
  const absl::Status verdict = context_.refusals.TakeVerdict(position);
  after_verdict_ = !verdict.ok();
  RETURN_IF_ERROR(verdict);
  ASSIGN_OR_RETURN(const bool taken, context_.publisher.Send(record, ticket));
  if (taken && suspect) alone_ = position;
  return taken;
}

absl::Status Session::Reject(const absl::Status& fault, Lacks lacks) {
  if (!Undeliverable.Is(fault)) return fault;
  const std::string bare_id = record_.id.empty() ? position_.ToString() : std::string(record_.id);
  const std::string id = outbox::EventName(record_.table, bare_id, origin().tables_size() > 1);
  const size_t most_keys = context_.options.max_blocked_keys;
  if (IsUndecided(fault)) {
    Halt("", fault);
  } else if (const SkipOrder* const skip = context_.control.orders.SkipInStream(
                 record_.table, bare_id, position_, commit_time_)) {
    LOG(WARNING) << "skipped event " << Quoted(id) << " on an operator's order: " << skip->reason();
    ++context_.progress.skipped;
    ledger_.Ack(Enter(0, record_.receipt, ReceiptBatch::SKIPPED));
  } else if (!quarantine_ || most_keys == 0 || record_.size() > kLargestParked) {
    Halt(id, fault);
  } else if (quarantine_->LanesWith(record_, position_) > most_keys) {
    Halt(id, Error(fault).Hint("Quarantine is full, at %s blocked keys: see walpost quarantine "
                               "list, or raise delivery.max_blocked_keys.",
                               HumanCount(most_keys)));
  } else {
    LOG(WARNING) << "quarantined event " << Quoted(id) << ": " << ProblemOf(fault);
    Park(ProblemOf(fault), lacks);
  }
  return absl::OkStatus();
}

void Session::Halt(const std::string& id, const absl::Status& fault) {
  const absl::Status halt =
      id.empty() ? fault : OfferingSkip(WithContext(fault, "cannot send event " + Quoted(id)), id);
  context_.halt = halt;
  context_.progress.halted_event = id;
  context_.halted_at = position_;
  offer_again_ = now_ + kHaltRetryInterval * (context_.refusals.IsSuspect(position_) ? 5 : 1);
  if (context_.options.ends_by_itself) WindDown(halt, context_.options.shutdown_timeout);
}

void Session::Park(std::string problem, Lacks lacks) {
  if (!quarantine_) return;
  ParkedEvent event = ParkedEvent::Copy(record_);
  if (event.id.empty()) event.id = position_.ToString();
  event.position = position_;
  event.problem = std::move(problem);
  event.lacks = lacks;
  quarantine_->Park(std::move(event), Enter(record_.size() + kRecordOverhead));
}

// Moves the held event into the ledger.
Ticket Session::Enter(size_t bytes, const outbox::Receipt& receipt, ReceiptBatch::Kind kind) {
  holding_ = false;
  if (!alone_) ClearHalt(position_);
  return ledger_.Add(position_, commit_time_, bytes, receipt, kind);
}

void Session::ClearHalt(Position passed) {
  if (context_.halted_at && *context_.halted_at <= passed) context_.halted_at.reset();
}

absl::Status Session::CollectParked() {
  if (!quarantine_) return absl::OkStatus();
  std::vector<Ticket> parked;
  RETURN_IF_ERROR(quarantine_->Poll(parked));
  if (!quarantine_->ready()) return absl::OkStatus();
  // The checkpoint that passes a parked event must also hold its mark.
  if (quarantine_->mark() != checkpointer_.parked())
    checkpointer_.Amend().set_parked_lsn(quarantine_->mark().value);
  for (const Ticket ticket : parked) ledger_.Ack(ticket);
  if (!parked.empty() && !checkpointer_.storing()) broker_heard_ = now_;
  context_.progress.quarantined = quarantine_->events();
  if (!context_.options.exactly_once || !quarantine_->mark()) return absl::OkStatus();
  return ConfigError("exactly_once cannot start while events are in quarantine")
      .Hint("Go back to at_least_once until walpost quarantine list shows none.");
}

absl::Status Session::Release() {
  if (!quarantine_) return absl::OkStatus();
  if (winding_down() || paused()) quarantine_->Recall();
  while (quarantine_->next() != nullptr && may_send()) {
    const ParkedEvent& event = *quarantine_->next();
    const absl::StatusOr<bool> taken =
        Send(event.View(), event.position, quarantine_->next_ticket());
    if (Undeliverable.Is(taken.status())) {
      LOG(WARNING) << "event " << Quoted(event.id)
                   << " stays in quarantine: " << ProblemOf(taken.status());
      quarantine_->Keep(ProblemOf(taken.status()));
    } else if (taken.value_or(false)) {
      quarantine_->Sent();
    } else {
      return taken.status();
    }
  }
  return absl::OkStatus();
}

}  // namespace walpost::relay
