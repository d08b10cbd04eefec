#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "relay/position.h"

namespace walpost {
class LastDelivered;
}

namespace walpost::relay {

// Kafka has every event up to this position.
Position EndOfDelivered(const LastDelivered& last, bool streams_messages);

// The start of a stream that Kafka already has: the slot trails the checkpoint after any crash, and
// a server's crash moves it back. Streaming always starts from the slot, since a restored server
// keeps its identity and starting later would skip its new commits. The overlap is passed over, and
// must end with the very transaction that the checkpoint names.
class Overlap {
 public:
  Overlap(Lsn slot, const LastDelivered& last, bool streams_messages);

  // Each of these fails with a ContinuityError if the history is another one.
  absl::Status CheckWalEnd(Lsn flushed) const;
  absl::Status Begin(Lsn commit_lsn, std::optional<absl::Time> commit_time);
  absl::Status Idle(Lsn wal_end);

  bool Contains(Position position) const { return position <= end_; }
  // Until then the history is unproven, and no position may be confirmed.
  bool passed() const { return passed_; }

 private:
  absl::Status Pass(bool met);
  absl::Status Replaced() const;

  Position end_;
  int64_t commit_time_us_;
  bool border_;  // `end_` is no transaction, only the point of a failover.
  bool passed_;
};

}  // namespace walpost::relay
