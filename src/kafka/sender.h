#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "kafka/producer.h"

namespace walpost::kafka {

// A producer for commands, which can afford to block: ordered, and bounded in memory.
class Sender {
 public:
  Sender(KafkaConfig config, size_t buffer_bytes, const StopFlag& stop)
      : config_(std::move(config)), buffer_bytes_(buffer_bytes), stop_(stop) {}

  // Waits while the buffer is full. An Undeliverable error names the event. If that is this record,
  // the sender is still usable; after any other error, every call fails.
  absl::Status Send(const outbox::Record& record);
  // Waits until everything sent is acknowledged.
  absl::Status Flush();

  // Records that are acknowledged together with all before them.
  uint64_t delivered() const { return first_ticket_; }
  bool failed() const { return !deliveries_.failure.ok(); }

 private:
  struct InFlight {
    std::string id;
    size_t bytes = 0;
    bool acked = false;
  };

  absl::Status Collect();
  absl::Status Wait();

  const KafkaConfig config_;
  const size_t buffer_bytes_;
  const StopFlag& stop_;
  Wakeup wakeup_;
  Producer::Options options_;
  std::unique_ptr<Producer> producer_;
  relay::Deliveries deliveries_;
  std::deque<InFlight> in_flight_;
  relay::Ticket first_ticket_ = 0;
  size_t bytes_ = 0;
  absl::Time last_progress_;
};

}  // namespace walpost::kafka
