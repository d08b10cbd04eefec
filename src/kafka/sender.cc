#include "kafka/sender.h"

#include <array>

#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace walpost::kafka {
namespace {

constexpr absl::Duration kPatience = absl::Minutes(2);
constexpr uint64_t kRecordsBetweenPolls = 256;

absl::Status Naming(std::string_view id, const absl::Status& fault) {
  return WithContext(fault, "cannot send event " + Quoted(id));
}

}  // namespace

absl::Status Sender::Send(const outbox::Record& record) {
  RETURN_IF_ERROR(deliveries_.failure);
  if (in_flight_.empty()) last_progress_ = MonotonicNow();
  while (bytes_ >= buffer_bytes_) RETURN_IF_ERROR(Wait());
  const relay::Ticket ticket = first_ticket_ + in_flight_.size();
  while (true) {
    if (producer_ == nullptr) {
      ASSIGN_OR_RETURN(producer_, Producer::Open(config_, wakeup_, options_));
    }
    const absl::StatusOr<bool> taken = producer_->Send(record, ticket);
    if (taken.value_or(false)) break;
    if (taken.ok()) {
      RETURN_IF_ERROR(Wait());
    } else if (Undeliverable.Is(taken.status())) {
      return Naming(record.id, taken.status());
    } else {
      RETURN_IF_ERROR(Flush());
      if (producer_->next_options().batch_bytes == options_.batch_bytes)
        return deliveries_.failure = taken.status();
      options_ = producer_->next_options();
      producer_.reset();
    }
  }
  in_flight_.push_back({std::string(record.id), record.size() + relay::kRecordOverhead});
  bytes_ += in_flight_.back().bytes;
  if (ticket % kRecordsBetweenPolls != 0) return absl::OkStatus();
  return stop_.raised() ? Wait() : Collect();
}

absl::Status Sender::Flush() {
  RETURN_IF_ERROR(deliveries_.failure);
  while (!in_flight_.empty()) RETURN_IF_ERROR(Wait());
  return absl::OkStatus();
}

absl::Status Sender::Wait() {
  std::array descriptors = {pollfd{wakeup_.fd(), POLLIN}, pollfd{stop_.fd(), POLLIN}};
  PollUntil(descriptors, MonotonicNow() + absl::Milliseconds(100));
  wakeup_.Clear();
  RETURN_IF_ERROR(Collect());
  if (stop_.raised()) deliveries_.failure = Outage("interrupted");
  if (MonotonicNow() - last_progress_ > kPatience) {
    deliveries_.failure = Outage("Kafka has acknowledged nothing for %s", HumanDuration(kPatience));
  }
  return deliveries_.failure;
}

absl::Status Sender::Collect() {
  deliveries_.acked.clear();
  producer_->Poll(deliveries_);
  if (!deliveries_.refused.empty()) {
    const size_t others = deliveries_.refused.size() - 1;
    deliveries_.failure =
        Naming(in_flight_[deliveries_.refused.front() - first_ticket_].id, deliveries_.failure);
    if (others > 0) {
      deliveries_.failure =
          Error(deliveries_.failure)
              .Detail("The fault may be with one of the next %d in its partition.", others);
    }
  }
  for (const relay::Ticket ticket : deliveries_.acked) {
    InFlight& record = in_flight_[ticket - first_ticket_];
    record.acked = true;
    bytes_ -= record.bytes;
  }
  if (!deliveries_.acked.empty()) last_progress_ = MonotonicNow();
  for (; !in_flight_.empty() && in_flight_.front().acked; ++first_ticket_) in_flight_.pop_front();
  return deliveries_.failure;
}

}  // namespace walpost::kafka
