#include "command/sender.h"

#include <glog/logging.h>

#include <array>

#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace walpost {
namespace {

constexpr absl::Duration kPatience = absl::Minutes(2);
constexpr absl::Duration kReceiptsInterval = absl::Milliseconds(500);
constexpr uint64_t kRecordsBetweenPolls = 256;
// A publisher may ask to be opened anew, having learnt of a topic's limits.
constexpr int kMostReopenings = 3;

absl::Status Naming(std::string_view id, const absl::Status& fault) {
  return WithContext(fault, "cannot send event " + Quoted(id));
}

}  // namespace

Sender::Sender(Connections& connections)
    : connections_(connections),
      publisher_(connections.destination().publisher(
          [config = connections.config()] { return config; }, wakeup_)),
      polled_(connections.config().source() == Config::POLL),
      receipts_stored_(MonotonicNow()) {}

// What was acknowledged before a failure need not be sent again.
Sender::~Sender() { StoreReceipts().IgnoreError(); }

absl::Status Sender::Open() {
  publisher_->Open();
  while (true) {
    wakeup_.Clear();
    ASSIGN_OR_RETURN(open_, publisher_->PollOpen());
    if (open_) return absl::OkStatus();
    if (connections_.stop().raised()) return Outage("interrupted");
    connections_.stop().SleepUntilNotified(wakeup_);
  }
}

void Sender::Close() {
  publisher_->Close();
  open_ = false;
}

absl::Status Sender::Send(const outbox::Record& record) {
  RETURN_IF_ERROR(deliveries_.failure);
  if (ledger_.empty()) last_progress_ = MonotonicNow();
  while (ledger_.bytes() >= connections_.config().delivery().buffer()) RETURN_IF_ERROR(Wait());
  for (int reopenings = 0;;) {
    if (!open_) RETURN_IF_ERROR(deliveries_.failure = Open());
    const absl::StatusOr<bool> taken = publisher_->Send(record, ledger_.next_ticket());
    if (taken.value_or(false)) break;
    if (taken.ok()) {
      RETURN_IF_ERROR(Wait());
    } else if (Undeliverable.Is(taken.status())) {
      return Naming(record.id, taken.status());
    } else {
      RETURN_IF_ERROR(Flush());
      if (!Outage.Is(taken.status()) || ++reopenings > kMostReopenings)
        return deliveries_.failure = taken.status();
      Close();
    }
  }
  ids_.emplace_back(record.id);
  const relay::Ticket ticket = ledger_.Add({}, {}, record.size() + relay::kRecordOverhead,
                                           polled_ ? outbox::Receipt() : record.receipt);
  if (ticket % kRecordsBetweenPolls != 0) return absl::OkStatus();
  return connections_.stop().raised() ? Wait() : Collect();
}

absl::Status Sender::SendAlone(const outbox::Record& record) {
  RETURN_IF_ERROR(Flush());
  RETURN_IF_ERROR(Send(record));
  absl::Status sent = Flush();
  if (!Undeliverable.Is(sent)) return sent;
  Close();
  ledger_ = relay::AckLedger(Lsn{});
  ids_.clear();
  deliveries_ = {};
  return sent;
}

absl::Status Sender::Note(ReceiptBatch::Kind kind, const outbox::Receipt& receipt) {
  ledger_.receipts().Add(kind, receipt);
  return ledger_.receipts().size() < relay::ReceiptBatches::kMostPerBatch ? absl::OkStatus()
                                                                          : StoreReceipts();
}

absl::Status Sender::Flush() {
  RETURN_IF_ERROR(deliveries_.failure);
  while (!ledger_.empty()) RETURN_IF_ERROR(Wait());
  return StoreReceipts();
}

absl::Status Sender::StoreReceipts() {
  receipts_stored_ = MonotonicNow();
  const std::vector<ReceiptBatch> batches = ledger_.receipts().Take();
  if (batches.empty() || !stores_receipts_) return absl::OkStatus();
  ASSIGN_OR_RETURN(relay::ControlStore* const store, connections_.Store());
  absl::Status stored = store->AddReceipts(batches);
  if (!AccessError.Is(stored) && !ConfigError.Is(stored)) return stored;
  LOG(WARNING) << "storing no receipts: " << OneLine(stored);
  stores_receipts_ = false;
  return absl::OkStatus();
}

absl::Status Sender::Wait() {
  const StopFlag& stop = connections_.stop();
  std::array descriptors = {pollfd{wakeup_.fd(), POLLIN}, pollfd{stop.fd(), POLLIN}};
  PollUntil(descriptors, MonotonicNow() + absl::Milliseconds(100));
  wakeup_.Clear();
  RETURN_IF_ERROR(Collect());
  if (stop.raised()) deliveries_.failure = Outage("interrupted");
  if (MonotonicNow() - last_progress_ > kPatience) {
    deliveries_.failure = Outage("%s has acknowledged nothing for %s",
                                 connections_.destination().name, HumanDuration(kPatience));
  }
  return deliveries_.failure;
}

absl::Status Sender::Collect() {
  deliveries_.acked.clear();
  publisher_->Poll(deliveries_);
  const uint64_t passed = ledger_.passed();
  if (!deliveries_.refused.empty()) {
    const size_t others = deliveries_.refused.size() - 1;
    deliveries_.failure =
        Naming(ids_[deliveries_.refused.front() - passed - 1], deliveries_.failure);
    if (others > 0) {
      deliveries_.failure =
          Error(deliveries_.failure)
              .Detail("The fault may be with one of the next %d in its partition.", others);
    }
  }
  for (const relay::Ticket ticket : deliveries_.acked) ledger_.Ack(ticket);
  if (!deliveries_.acked.empty()) last_progress_ = MonotonicNow();
  for (uint64_t next = passed; next < ledger_.passed(); ++next, ++delivered_) ids_.pop_front();
  if (MonotonicNow() - receipts_stored_ > kReceiptsInterval)
    deliveries_.failure.Update(StoreReceipts());
  return deliveries_.failure;
}

}  // namespace walpost
