#pragma once

#include <cstdint>
#include <optional>

#include "base/retry.h"
#include "relay/session.h"

namespace walpost::relay {

// The relay's life: win the slot, fence older producers, judge continuity, stream; and on any doubt
// drop both sides, back off and begin again. It does no I/O of its own, and one thread drives it.
class Relay {
 public:
  Relay(const Options& options, Source& source, Publisher& publisher, ControlLink& store,
        QuarantineStore& quarantine, const Clock& clock);

  // Call when either server has news, and at deadline(), until there is an outcome.
  void Step();
  absl::Time deadline() const;
  // Whether news from PostgreSQL would be read.
  bool reading() const { return session_ && session_->reading(); }
  const std::optional<absl::Status>& outcome() const { return outcome_; }
  const Progress& progress() const { return context_.progress; }

  // How things stood when the present session began. Null between sessions.
  struct Start {
    ServerFacts server;
    ControlState control;
    int64_t receipts_since_us = 0;
  };
  const Start* start() const { return session_ ? &start_ : nullptr; }
  // Sends no event from `barrier` on, so that rows from the table can go first. While it is to
  // `linger`, it does not stop at its target. Gives whether that is a change.
  bool Restrain(std::optional<Position> barrier, bool linger);

  // Drains, confirms and ends.
  void Stop();
  // Does so once `target` is confirmed.
  void StopAt(Lsn target) { target_ = target; }
  // Takes what a side connection saw of the server. That may be stale, so it only raises questions,
  // which the relay then puts to the server itself.
  void Observe(const absl::StatusOr<ServerFacts>& seen);

 private:
  enum class Phase : uint8_t { kWaiting, kOpeningPublisher, kOpeningStore, kStreaming };

  void Connect();
  bool opening() const { return !session_ && phase_ != Phase::kWaiting; }
  void AwaitOpening();
  void KeepSlotAlive();
  void Begin(const Opened& opened, const ServerFacts& server);
  void StartSession(const Opened& opened, const Checkpoint& start, const ServerFacts& server);
  void Stream();
  void Recheck();
  void EndSession();
  void Retry(const absl::Status& cause);
  void Finish(absl::Status outcome);
  void Close(bool gracefully);
  void LogChanges();
  bool reached_target() const { return target_ && context_.progress.confirmed >= *target_; }

  SessionContext context_;
  std::optional<Session> session_;
  Start start_;
  Phase phase_ = Phase::kWaiting;
  bool holds_slot_ = false;
  // Both servers have accepted this configuration, so a later refusal is an incident to outlast.
  bool established_ = false;
  absl::Time wait_until_ = absl::InfinitePast();
  Backoff backoff_;
  uint64_t delivered_at_last_failure_ = 0;

  bool stopping_ = false;
  bool lingering_ = false;
  std::optional<Lsn> target_;
  std::optional<ServerFacts> seen_past_target_;  // While another relay holds the slot.
  std::optional<absl::Status> outcome_;

  State logged_state_ = State::kStarting;
  absl::Status logged_problem_;
};

}  // namespace walpost::relay
