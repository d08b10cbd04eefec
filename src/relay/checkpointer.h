#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "relay/ack_ledger.h"
#include "relay/idle_pace.h"
#include "walpost/checkpoint.pb.h"

namespace walpost::relay {

// Stands between the ledger and the slot: a position is confirmed only after the store has a
// checkpoint that covers it, so a slot found ahead of the checkpoint was moved by someone else.
class Checkpointer {
 public:
  Checkpointer(Checkpoint start, const AckLedger& ledger, bool streams_messages,
               bool store_writes_wal = false);

  // Changes to this go out with the next checkpoint.
  Checkpoint& Amend() {
    amended_ = true;
    return next_;
  }
  const Origin& origin() const { return next_.origin(); }

  // When to store the next checkpoint, at most once an `interval` while events flow.
  absl::Time Due(absl::Duration interval) const;
  // The stream has come this far.
  void Advance(Lsn position) { pace_.Advance(position); }
  // No record may be sent until the next checkpoint is stored, since that commits them.
  void Seal(absl::Time now) { sealed_at_ = std::min(sealed_at_, now); }
  bool sealed() const { return sealed_at_ != absl::InfiniteFuture(); }
  absl::Time sealed_at() const { return sealed_at_; }
  // The checkpoint to store now.
  const Checkpoint& Start(absl::Time now);
  void Stored();

  bool storing() const { return storing_.has_value(); }
  // The store has all that the ledger knows.
  bool settled() const { return !storing() && Due({}) == absl::InfiniteFuture(); }
  Lsn confirmable() const { return confirmable_; }
  // No later session will be offered an event up to here.
  Position covered() const { return covered_; }
  uint64_t deleted_rows() const { return next_.deleted_rows(); }
  Lsn parked() const { return Lsn{next_.parked_lsn()}; }

 private:
  const AckLedger& ledger_;
  const bool streams_messages_;
  IdlePace pace_;
  absl::Time sealed_at_ = absl::InfiniteFuture();
  Checkpoint next_;
  bool amended_ = true;  // A new generation announces itself at once.
  absl::Time started_ = absl::InfinitePast();
  Position started_event_;
  std::optional<Lsn> storing_;
  Lsn confirmable_;
  Position covered_;
};

}  // namespace walpost::relay
