#pragma once

#include <optional>

#include "base/clock.h"
#include "relay/ack_ledger.h"
#include "relay/checkpointer.h"
#include "relay/control_link.h"
#include "relay/feedback.h"
#include "relay/options.h"
#include "relay/overlap.h"
#include "relay/progress.h"
#include "relay/publisher.h"
#include "relay/quarantine.h"
#include "relay/refusals.h"
#include "relay/source.h"

namespace walpost::relay {

// What every session of a relay works with, and what it hands on to the next.
struct SessionContext {
  const Options options;
  Source& source;
  Publisher& publisher;
  ControlLink& store;
  QuarantineStore& quarantine;
  const Clock& clock;
  Progress progress;
  ControlState control;
  std::optional<Position> barrier;  // No event from here on is sent.
  Refusals refusals;
  std::optional<Position> halted_at;
  absl::Status halt;  // Why, while that is set.
  // How long the server may stay silent. It grows each time that it runs out, since an older
  // server says nothing while it filters a huge transaction.
  absl::Duration patience = absl::Seconds(30);
};

// Streaming, from an open source, publisher and store until the first doubt. It never blocks and
// never retries: it winds down what it can, and ends.
class Session {
 public:
  Session(SessionContext& context, const Checkpoint& start, const ServerFacts& server);

  // Does a bounded amount of work.
  void Step();
  // When Step is due if neither server has news.
  absl::Time deadline() const;
  // Whether news from PostgreSQL would be read.
  bool reading() const;

  // Stops reading, then waits up to `grace` for Kafka and confirms what it acknowledged.
  void WindDown(absl::Status reason, absl::Duration grace);
  // Checks the publication against fresh facts.
  void Judge(const ServerFacts& server);
  // Puts the count in the checkpoint, once the stream has passed the moment of its taking.
  void NoteDeletions(const ServerFacts& server);
  // The position that the session should confirm as soon as it can, instead of at leisure.
  void Hurry(Lsn target) { hurry_to_ = target; }

  const Origin& origin() const { return checkpointer_.origin(); }
  // For how long the stream has not been read.
  absl::Duration stalled() const { return reading() ? absl::ZeroDuration() : now_ - last_reading_; }
  bool winding_down() const { return reason_.has_value(); }
  bool ended() const { return ended_; }
  // Once ended: why, and whether everything that was sent is acknowledged and recorded.
  const absl::Status& reason() const { return *reason_; }
  bool drained() const {
    return ledger_.empty() && checkpointer_.settled() && (!quarantine_ || quarantine_->settled());
  }
  // Events that an operator has let out of quarantine may still be waiting.
  bool releasing() const;

 private:
  void CollectNews();
  void CollectControlNews();
  void CountDelivered();
  void NoteRefusal(const Deliveries& deliveries);
  absl::Status Read();
  absl::Status Handle(const Item& item);
  absl::Time CheckpointDue() const;
  void StoreCheckpoint();
  void Report();
  void Fail(absl::Status status);
  void UpdateProgress();
  bool in_flight() const { return !ledger_.empty() || (quarantine_ && quarantine_->in_flight()); }

  // What becomes of each event; in session_events.cc.
  bool may_send() const { return !committing_ && !alone_ && !paused(); }
  bool paused() const { return context_.control.orders.pause.has_value(); }
  absl::Status Offer();
  absl::StatusOr<bool> Send(const outbox::Record& record, Position position, Ticket ticket);
  absl::Status Reject(const absl::Status& fault, ParkedEvent::Lacks lacks);
  void Halt(const std::string& id, const absl::Status& fault);
  void Park(std::string problem, ParkedEvent::Lacks lacks);
  Ticket Enter(size_t bytes, const outbox::Receipt& receipt = {},
               ReceiptBatch::Kind kind = ReceiptBatch::SENT);
  void ClearHalt(Position passed);
  absl::Status CollectParked();
  absl::Status Release();

  SessionContext& context_;
  AckLedger ledger_;
  Checkpointer checkpointer_;
  Overlap overlap_;
  Feedback feedback_;
  std::optional<Quarantine> quarantine_;
  absl::Time now_;

  // The transaction being read.
  bool in_transaction_ = false;
  Position position_;
  absl::Time commit_time_;
  bool catching_up_ = false;

  // The event at position_ is read but not yet taken by the publisher.
  bool holding_ = false;
  absl::Time offer_again_ = absl::InfinitePast();
  outbox::Record record_;
  std::optional<Position> alone_;  // A suspect that is in flight, with nothing beside it.
  bool after_verdict_ = false;
  bool awaits_checkpoint_ = false;  // An event cannot go until all before it is recorded.

  Deliveries deliveries_;
  std::optional<std::pair<Lsn, uint64_t>> deletions_;
  uint64_t uncommitted_ = 0;  // Acknowledged inside the open Kafka transaction.
  bool committing_ = false;   // That transaction takes no more records.
  bool more_to_read_ = true;
  Lsn hurry_to_;
  absl::Time broker_heard_;
  absl::Time last_reading_;

  std::optional<absl::Status> reason_;
  absl::Time end_by_ = absl::InfiniteFuture();
  bool source_lost_ = false;
  bool ended_ = false;
};

}  // namespace walpost::relay
