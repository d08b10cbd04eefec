#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "outbox/record.h"
#include "relay/position.h"

namespace walpost::relay {

// What a client library keeps for a record in flight, besides its bytes.
inline constexpr size_t kRecordOverhead = 384;

// What became of the records in flight.
struct Deliveries {
  std::vector<Ticket> acked;
  // The first failure. Nothing may be sent after it, since that could overtake the failed record.
  absl::Status failure;
  // If the failure is Undeliverable: the batch that the destination refused. One of these is at
  // fault, or else their number is.
  std::vector<Ticket> refused;
};

// The way out for events. Records of one topic and key arrive in the order of their sending. No
// call blocks; whoever makes one gives it a Wakeup, which is notified when there may be news. After
// an error the caller closes it, and may open it again; nothing from before a Close is reported
// after it.
class Publisher {
 public:
  virtual ~Publisher() = default;

  virtual void Open() = 0;
  // False until it can send.
  virtual absl::StatusOr<bool> PollOpen() = 0;
  // Copies the record. Gives false if it cannot be taken just now. An Undeliverable error leaves
  // the publisher usable.
  virtual absl::StatusOr<bool> Send(const outbox::Record& record, Ticket ticket) = 0;
  // Adds to `deliveries`.
  virtual void Poll(Deliveries& deliveries) = 0;
  // Drops whatever is in flight.
  virtual void Close() = 0;
};

}  // namespace walpost::relay
