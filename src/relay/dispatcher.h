#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "relay/ack_ledger.h"
#include "relay/checkpointer.h"
#include "relay/cursor.h"
#include "relay/quarantine.h"
#include "relay/session_context.h"

namespace walpost::relay {

// Decides what becomes of each of a session's events: it is sent, skipped, parked, or halted on.
// It also sends what comes out of quarantine.
class Dispatcher {
 public:
  // With `any_parked`, there are keys to block even if quarantine has been turned off since.
  Dispatcher(SessionContext& context, AckLedger& ledger, Checkpointer& checkpointer,
             const Cursor& cursor, bool any_parked);

  // Begins a step: takes the quarantine's reply, and sends what it has released, if it
  // `may_release`.
  absl::Status Resume(absl::Time now, bool may_release);
  // Ends it, with the next request to the quarantine.
  void Suspend(bool may_release);
  absl::Time deadline() const;

  // Takes on the event at the cursor. It is held until nothing says to wait.
  absl::Status Take();
  // Tries the held event again. The error is Undeliverable if it halts a relay that ends by itself.
  absl::Status Offer();
  // Lets go of a held row that may have changed since it was read. Gives whether it did.
  bool DropStale();

  // Takes released events' tickets out of `acked`.
  void TakeReleasedAcks(std::vector<Ticket>& acked);
  // Call one of these after the ledger has taken each lot of acks.
  void NoteAcks();
  void NoteRefusal(const Deliveries& deliveries);
  void NoteNewOrders() { offer_again_ = absl::InfinitePast(); }
  // The source has nothing before this.
  void NoteIdle(Lsn position);
  void NoteStoring();
  void NoteStored();

  bool holding() const { return held_ != Held::kNothing; }
  bool wants_events() const {
    return !holding() && (!quarantine_ || (quarantine_->ready() && quarantine_->next() == nullptr));
  }
  // An event cannot go until all before it is recorded.
  bool awaits_checkpoint() const { return awaits_checkpoint_; }
  bool in_flight() const { return !ledger_.empty() || (quarantine_ && quarantine_->in_flight()); }
  // Everything that was sent is acknowledged and recorded.
  bool drained() const {
    return ledger_.empty() && checkpointer_.settled() && (!quarantine_ || quarantine_->settled());
  }
  // Events that an operator has let out of quarantine may still be waiting.
  bool releasing() const {
    return quarantine_ && !context_.paused() && !quarantine_->at_rest(checkpointer_.covered());
  }

 private:
  // A stale event has waited for an operator.
  enum class Held : uint8_t { kNothing, kFresh, kStale };
  // The search for the record at fault in a refused batch.
  enum class Trial : uint8_t { kNone, kSuspectInFlight, kVerdictGiven };

  bool may_send() const {
    return !checkpointer_.sealed() && trial_ != Trial::kSuspectInFlight && !context_.paused();
  }
  EventTag TagOf(Position position, const outbox::Receipt& receipt) const;
  absl::Status AwaitCheckpoint();
  absl::StatusOr<bool> Send(const outbox::Record& record, Position position, Ticket ticket);
  absl::Status Reject(const absl::Status& fault, ParkedEvent::Lacks lacks);
  const SkipOrder* FindSkip(const std::string& id) const;
  absl::Status Halt(const std::string& id, const absl::Status& reason);
  void Park(std::string problem, ParkedEvent::Lacks lacks);
  Ticket Enter(size_t bytes, const outbox::Receipt& receipt = {},
               ReceiptBatch::Kind kind = ReceiptBatch::SENT);
  void ClearHalt(Position passed);
  absl::Status CollectParked();
  absl::Status Release();

  SessionContext& context_;
  AckLedger& ledger_;
  Checkpointer& checkpointer_;
  const Cursor& cursor_;
  std::optional<Quarantine> quarantine_;
  absl::Time now_;

  Held held_ = Held::kNothing;
  absl::Time offer_again_ = absl::InfinitePast();
  outbox::Record record_;
  bool awaits_checkpoint_ = false;

  Trial trial_ = Trial::kNone;
  Position suspect_position_;
  EventTag suspect_;
};

}  // namespace walpost::relay
