#include "relay/dispatcher.h"

#include <glog/logging.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "outbox/event_name.h"
#include "outbox/topic_fault.h"
#include "relay/halt.h"

namespace walpost::relay {
namespace {

using Lacks = ParkedEvent::Lacks;

// Reached only while the control store is stuck and the destination is not.
constexpr size_t kMostUnstoredReceipts = size_t{1} << 19;
constexpr absl::Duration kHaltRetryInterval = absl::Seconds(1);
// PostgreSQL takes a gigabyte in one statement, and bytes travel as hex.
constexpr size_t kLargestParked = size_t{256} << 20;

}  // namespace

Dispatcher::Dispatcher(SessionContext& context, AckLedger& ledger, Checkpointer& checkpointer,
                       const Cursor& cursor, bool any_parked)
    : context_(context), ledger_(ledger), checkpointer_(checkpointer), cursor_(cursor) {
  if (context.options.max_blocked_keys > 0 || any_parked)
    quarantine_.emplace(context.quarantine, checkpointer.parked());
}

absl::Status Dispatcher::Resume(absl::Time now, bool may_release) {
  now_ = now;
  awaits_checkpoint_ = false;
  if (!quarantine_) return absl::OkStatus();
  RETURN_IF_ERROR(CollectParked());
  if (!may_release) quarantine_->Recall();
  return Release();
}

void Dispatcher::Suspend(bool may_release) {
  if (!quarantine_) return;
  quarantine_->Submit(may_release ? std::optional(checkpointer_.covered()) : std::nullopt, now_);
}

absl::Time Dispatcher::deadline() const {
  return std::min(quarantine_ ? quarantine_->deadline() : absl::InfiniteFuture(),
                  offer_again_ > now_ ? offer_again_ : absl::InfiniteFuture());
}

absl::Status Dispatcher::Take() {
  held_ = Held::kFresh;
  return Offer();
}

bool Dispatcher::DropStale() {
  if (!holding() || (!context_.paused() && (held_ == Held::kFresh || now_ < offer_again_)))
    return false;
  held_ = Held::kNothing;
  return true;
}

absl::Status Dispatcher::AwaitCheckpoint() {
  awaits_checkpoint_ = true;
  return absl::OkStatus();
}

absl::Status Dispatcher::Offer() {
  // Released events go first, or a suspect among them would never find the relay drained.
  if (!may_send() || now_ < offer_again_ || (quarantine_ && quarantine_->next() != nullptr))
    return absl::OkStatus();
  if (ledger_.bytes() >= context_.options.buffer_bytes) return absl::OkStatus();
  if (context_.options.exactly_once && ledger_.bytes() >= context_.window.bytes()) {
    context_.window.NoteFull();
    return absl::OkStatus();
  }
  const Position position = cursor_.position();
  if ((context_.barrier && position >= *context_.barrier) ||
      ledger_.receipts().size() >= kMostUnstoredReceipts) [[unlikely]] {
    return AwaitCheckpoint();
  }

  if (absl::Status mapped = context_.source.Map(position, record_); !mapped.ok()) [[unlikely]] {
    return Reject(mapped, outbox::IsTopicFault(mapped) ? Lacks::kTopic : Lacks::kContent);
  }
  if (record_.filtered && record_.receipt.identity != 0) {
    ledger_.Ack(Enter(0, record_.receipt, ReceiptBatch::FILTERED));
    return absl::OkStatus();
  }
  if (record_.filtered) {
    held_ = Held::kNothing;
    ClearHalt(position);
    return absl::OkStatus();
  }
  const auto way = quarantine_ ? quarantine_->WayOf(record_, position) : Quarantine::Way::kFree;
  if (way == Quarantine::Way::kBlocked && record_.size() <= kLargestParked) [[unlikely]] {
    Park("", Lacks::kNothing);
    return absl::OkStatus();
  }
  if (way != Quarantine::Way::kFree) [[unlikely]]
    return AwaitCheckpoint();
  const absl::StatusOr<bool> taken = Send(record_, position, ledger_.next_ticket());
  if (!taken.ok()) [[unlikely]]
    return Reject(taken.status(), Lacks::kNothing);
  if (!*taken) return absl::OkStatus();
  context_.progress.parked_in_a_row = 0;
  Enter(record_.size() + kRecordOverhead, record_.receipt);
  return absl::OkStatus();
}

EventTag Dispatcher::TagOf(Position position, const outbox::Receipt& receipt) const {
  if (context_.polls) return {receipt.identity, receipt.content};
  return {position.commit_lsn.value, position.ordinal};
}

absl::StatusOr<bool> Dispatcher::Send(const outbox::Record& record, Position position,
                                      Ticket ticket) {
  const EventTag tag = TagOf(position, record.receipt);
  const bool suspect = context_.refusals.IsSuspect(tag);
  if (!suspect && trial_ == Trial::kNone) [[likely]]
    return context_.publisher.Send(record, ticket);
  // A refusal ends the session, so all before a suspect is recorded first. So is what became of a
  // culprit, or the next one would undo it, and the two would take turns for ever.
  if (!drained()) {
    awaits_checkpoint_ = true;
    return false;
  }
  const absl::Status verdict = context_.refusals.TakeVerdict(tag);
  trial_ = verdict.ok() ? Trial::kNone : Trial::kVerdictGiven;
  RETURN_IF_ERROR(verdict);
  ASSIGN_OR_RETURN(const bool taken, context_.publisher.Send(record, ticket));
  if (taken && suspect) {
    trial_ = Trial::kSuspectInFlight;
    suspect_ = tag;
    suspect_position_ = position;
  }
  return taken;
}

void Dispatcher::NoteAcks() {
  if (trial_ != Trial::kSuspectInFlight || in_flight()) return;
  trial_ = Trial::kNone;
  ClearHalt(suspect_position_);
}

void Dispatcher::NoteRefusal(const Deliveries& deliveries) {
  if (deliveries.refused.empty()) return;
  if (trial_ == Trial::kSuspectInFlight)
    return context_.refusals.Convict(suspect_, deliveries.failure);
  std::vector<EventTag> batch;
  batch.reserve(deliveries.refused.size());
  for (const Ticket ticket : deliveries.refused) {
    if (quarantine_ && Quarantine::IsReleased(ticket)) {
      const ParkedEvent& event = quarantine_->released(ticket);
      batch.push_back(TagOf(event.position, event.receipt));
    } else {
      batch.push_back(TagOf(ledger_.event(ticket).position, ledger_.receipt(ticket)));
    }
  }
  context_.refusals.Suspect(std::move(batch));
}

const SkipOrder* Dispatcher::FindSkip(const std::string& id) const {
  const Orders& orders = context_.control.orders;
  if (context_.polls) return orders.SkipInTable(record_.table, id, context_.source.row_version());
  return orders.SkipInStream(record_.table, id, cursor_.position(), cursor_.commit_time());
}

absl::Status Dispatcher::Reject(const absl::Status& fault, Lacks lacks) {
  if (!Undeliverable.Is(fault)) return fault;
  if (IsUndecided(fault)) return Halt("", fault);
  const Position position = cursor_.position();
  const std::string bare_id = record_.id.empty() ? position.ToString() : std::string(record_.id);
  const std::string id =
      outbox::EventName(record_.table, bare_id, checkpointer_.origin().tables_size() > 1);
  const auto halt = [&](const absl::Status& why) {
    // A polled row's position will be another's, so it names nothing.
    const std::string name = context_.polls && record_.id.empty() ? "" : id;
    return Halt(name, OfferingSkip(WithContext(why, "cannot send event " + Quoted(name)), name));
  };
  if (const SkipOrder* const skip = FindSkip(bare_id)) {
    LOG(WARNING) << "skipped event " << Quoted(id) << " on an operator's order: " << skip->reason();
    ++context_.progress.skipped;
    context_.source.Skip();
    ledger_.Ack(Enter(0, record_.receipt, ReceiptBatch::SKIPPED));
    return absl::OkStatus();
  }
  const size_t most_keys = context_.options.max_blocked_keys;
  if (!quarantine_ || most_keys == 0 || record_.size() > kLargestParked) return halt(fault);
  const bool blocks_new_key = !quarantine_->HasLane(record_, position);
  if (quarantine_->lanes() + (blocks_new_key ? 1 : 0) > most_keys) {
    return halt(
        Error(fault).Hint("Quarantine is full, at %s blocked keys: see walpost quarantine "
                          "list, or raise delivery.max_blocked_keys.",
                          HumanCount(most_keys)));
  }
  // After a crash, the key's earlier rows would be read again with later positions, and so be
  // parked behind this one.
  if (context_.polls && blocks_new_key && !drained()) return AwaitCheckpoint();
  LOG(WARNING) << "quarantined event " << Quoted(id) << ": " << ProblemOf(fault);
  Park(ProblemOf(fault), lacks);
  return absl::OkStatus();
}

absl::Status Dispatcher::Halt(const std::string& id, const absl::Status& reason) {
  context_.halt = {cursor_.position(), reason, id};
  held_ = Held::kStale;
  const bool suspect = context_.refusals.IsSuspect(TagOf(cursor_.position(), record_.receipt));
  offer_again_ = now_ + kHaltRetryInterval * (suspect ? 5 : 1);
  return context_.options.ends_by_itself ? reason : absl::OkStatus();
}

void Dispatcher::Park(std::string problem, Lacks lacks) {
  if (!quarantine_) return;
  ParkedEvent event = ParkedEvent::Copy(record_);
  event.position = cursor_.position();
  if (event.id.empty()) event.id = event.position.ToString();
  event.problem = std::move(problem);
  event.lacks = lacks;
  ++context_.progress.parked_in_a_row;
  event.polled_row = context_.source.HandOver();
  quarantine_->Park(std::move(event), Enter(record_.size() + kRecordOverhead));
}

// Moves the held event into the ledger.
Ticket Dispatcher::Enter(size_t bytes, const outbox::Receipt& receipt, ReceiptBatch::Kind kind) {
  held_ = Held::kNothing;
  if (trial_ != Trial::kSuspectInFlight) ClearHalt(cursor_.position());
  return ledger_.Add(cursor_.position(), cursor_.commit_time(), bytes, receipt, kind);
}

void Dispatcher::NoteIdle(Lsn position) {
  if (trial_ != Trial::kSuspectInFlight) ClearHalt({position, 0});
}

void Dispatcher::ClearHalt(Position passed) {
  if (context_.halt && context_.halt->position <= passed) context_.halt.reset();
}

void Dispatcher::TakeReleasedAcks(std::vector<Ticket>& acked) {
  const size_t released = quarantine_ ? quarantine_->TakeAcks(acked, ledger_.receipts()) : 0;
  context_.progress.delivered += released;
  if (released == 0) return;
  context_.progress.parked_in_a_row = 0;
  checkpointer_.Amend();
}

void Dispatcher::NoteStoring() {
  if (quarantine_) quarantine_->StoringReceipts();
}

void Dispatcher::NoteStored() {
  if (quarantine_) quarantine_->ReceiptsStored();
}

absl::Status Dispatcher::CollectParked() {
  if (!quarantine_) return absl::OkStatus();
  std::vector<Ticket> parked;
  RETURN_IF_ERROR(quarantine_->Poll(parked));
  if (!quarantine_->ready()) return absl::OkStatus();
  // The checkpoint that passes a parked event must also hold its mark.
  if (quarantine_->mark() != checkpointer_.parked())
    checkpointer_.Amend().set_parked_lsn(quarantine_->mark().value);
  for (const Ticket ticket : parked) ledger_.Ack(ticket);
  context_.progress.quarantined = quarantine_->events();
  if (!context_.options.exactly_once || !quarantine_->mark()) return absl::OkStatus();
  return ConfigError("exactly_once cannot start while events are in quarantine")
      .Hint("Go back to at_least_once until walpost quarantine list shows none.");
}

absl::Status Dispatcher::Release() {
  while (quarantine_ && quarantine_->next() != nullptr && may_send()) {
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
