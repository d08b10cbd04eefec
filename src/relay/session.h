#pragma once

#include <cstdint>
#include <optional>

#include "relay/dispatcher.h"
#include "relay/feedback.h"
#include "relay/overlap.h"

namespace walpost::relay {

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
  bool reading() const { return !winding_down() && dispatcher_.wants_events(); }

  // Stops reading, then waits up to `grace` for the destination and confirms what it acknowledged.
  void WindDown(absl::Status reason, absl::Duration grace);
  // Checks the publication against fresh facts.
  void Judge(const ServerFacts& server);
  // Puts the count in the checkpoint, once the stream has passed the moment of its taking.
  void NoteDeletions(const ServerFacts& server);
  // The position that the session should confirm as soon as it can, instead of at leisure.
  void Hurry(Lsn target) { target_ = target; }

  const Origin& origin() const { return checkpointer_.origin(); }
  bool winding_down() const { return phase_ != Phase::kStreaming; }
  bool ended() const { return phase_ == Phase::kEnded; }
  // Once ended: why, and whether everything that was sent is acknowledged and recorded.
  const absl::Status& reason() const { return reason_; }
  bool drained() const { return dispatcher_.drained(); }
  bool releasing() const { return dispatcher_.releasing(); }

 private:
  enum class Phase : uint8_t { kStreaming, kWindingDown, kEnded };
  // What the source had when it was last asked.
  enum class Supply : uint8_t { kMore, kNothing, kLost };

  void CollectNews();
  void CollectControlNews();
  void CountDelivered();
  void Work();
  absl::Status Read();
  absl::Status Handle(const Item& item);
  absl::Time CheckpointDue() const;
  void StoreCheckpoint();
  void Report();
  void Fail(absl::Status status);
  void UpdateProgress();
  void CheckStalls();

  SessionContext& context_;
  Cursor cursor_;
  AckLedger ledger_;
  Checkpointer checkpointer_;
  Dispatcher dispatcher_;
  Overlap overlap_;
  Feedback feedback_;
  absl::Time now_;

  Supply supply_ = Supply::kMore;
  State flow_ = State::kStreaming;  // Or kStandby, for a poller with no share of the keys.
  Deliveries deliveries_;
  std::optional<std::pair<Lsn, uint64_t>> deletions_;
  uint64_t unrecorded_ = 0;  // Acknowledged, but delivered only with the next checkpoint.
  Lsn target_;
  absl::Time last_answer_;  // Of the destination or a store, while one is owed.
  absl::Time last_reading_;

  Phase phase_ = Phase::kStreaming;
  absl::Status reason_;
  absl::Time end_by_ = absl::InfiniteFuture();
};

}  // namespace walpost::relay
