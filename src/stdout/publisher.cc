#include "stdout/publisher.h"

#include "base/status.h"
#include "stdout/json_line.h"
#include "stdout/line_writer.h"

namespace walpost::standard_output {
namespace {

constexpr size_t kLargestLot = 2 << 20;

}  // namespace

void Publisher::Open() {
  worker_.emplace([this](const StopFlag& stop) {
    absl::Status failure = Serve(stop);
    const std::scoped_lock lock(mutex_);
    failure_ = std::move(failure);
    wakeup_.Notify();
  });
  wakeup_.Notify();
}

absl::Status Publisher::Serve(const StopFlag& stop) {
  while (!stop.raised()) {
    work_.Clear();
    Lines lot;
    {
      const std::scoped_lock lock(mutex_);
      std::swap(lot, waiting_);
    }
    if (lot.tickets.empty()) {
      stop.SleepUntilNotified(work_);
      continue;
    }
    // Send may have been waiting for room.
    wakeup_.Notify();
    std::span<const relay::Ticket> unwritten = lot.tickets;
    RETURN_IF_ERROR(WriteLines(fd_, lot.text, stop, [&](size_t lines) {
      const std::scoped_lock lock(mutex_);
      acked_.insert(acked_.end(), unwritten.begin(), unwritten.subspan(lines).begin());
      unwritten = unwritten.subspan(lines);
      wakeup_.Notify();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Publisher::Send(const outbox::Record& record, relay::Ticket ticket) {
  line_.Clear();
  AppendJsonLine(record, line_);
  const std::scoped_lock lock(mutex_);
  if (waiting_.text.size() >= kLargestLot) return false;
  if (waiting_.tickets.empty()) work_.Notify();
  waiting_.text += line_.view();
  waiting_.tickets.push_back(ticket);
  return true;
}

void Publisher::Poll(relay::Deliveries& deliveries) {
  const std::scoped_lock lock(mutex_);
  deliveries.acked.insert(deliveries.acked.end(), acked_.begin(), acked_.end());
  acked_.clear();
  deliveries.failure.Update(failure_);
}

void Publisher::Close() {
  worker_.reset();
  waiting_ = {};
  acked_.clear();
  failure_ = absl::OkStatus();
}

}  // namespace walpost::standard_output
