#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "outbox/record.h"
#include "relay/facts.h"
#include "relay/position.h"

namespace walpost::relay {

// What the Kafka client keeps for a record in flight, besides its bytes.
inline constexpr size_t kRecordOverhead = 384;

// What became of the records in flight.
struct Deliveries {
  std::vector<Ticket> acked;
  // The first failure. Nothing may be sent after it, since that could overtake the failed record.
  absl::Status failure;
  // If the failure is Undeliverable: the batch that the broker refused. One of these is at fault,
  // or else their number is.
  std::vector<Ticket> refused;
};

struct SinkNews {
  Deliveries deliveries;
  bool checkpoint_stored = false;
  std::optional<Orders> orders;  // If they changed.
};

struct Opened {
  uint64_t generation = 0;  // Above that of any relay that held the slot before.
  ControlState control;
};

// Kafka. No call blocks. After an error the caller closes it, and may open it again; nothing from
// before a Close is reported after it.
class Sink {
 public:
  virtual ~Sink() = default;

  // Starts to read the checkpoint. With `take_over`, it first fences older producers and claims a
  // generation; without, it changes nothing and cannot send.
  virtual void Open(bool take_over) = 0;
  // Empty until that has ended.
  virtual absl::StatusOr<std::optional<Opened>> PollOpen() = 0;

  // Copies the record. Gives false if it cannot be taken just now. An Undeliverable error leaves
  // the sink usable.
  virtual absl::StatusOr<bool> Send(const outbox::Record& record, Ticket ticket) = 0;
  // One at a time. With transactions, this commits the checkpoint together with all that was sent:
  // every record must be acknowledged before, and none sent until it is stored.
  virtual absl::Status Store(const Checkpoint& checkpoint) = 0;
  // Adds to `news`.
  virtual void Poll(SinkNews& news) = 0;

  // Drops whatever is in flight.
  virtual void Close() = 0;
};

}  // namespace walpost::relay
