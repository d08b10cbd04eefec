#include "kafka/publisher.h"

#include <limits>

#include "base/status.h"
#include "base/text.h"
#include "config/topics.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {
namespace {

constexpr relay::Ticket kOwnTicket = std::numeric_limits<relay::Ticket>::max();

}  // namespace

void Publisher::Open() {
  worker_.emplace(
      [this, options = options_](const StopFlag& stop) { opened_.Put(Connect(options, stop)); });
}

absl::StatusOr<Publisher::Connected> Publisher::Connect(Producer::Options options,
                                                        const StopFlag& stop) const {
  ASSIGN_OR_RETURN(const Config config, provider_());
  options.transactional_id = transactional_ ? TransactionalId(config.name()) : "";
  ASSIGN_OR_RETURN(std::unique_ptr<Producer> producer,
                   Producer::Open(config.kafka(), wakeup_, options));
  RETURN_IF_ERROR(producer->Connect(stop));
  if (transactional_) RETURN_IF_ERROR(producer->FenceOlderProducers(stop));
  return Connected{std::move(producer), config::ReceiptsTopic(config)};
}

absl::StatusOr<bool> Publisher::PollOpen() {
  std::optional<absl::StatusOr<Connected>> opened = opened_.Take();
  if (!opened) return false;
  ASSIGN_OR_RETURN(connected_, *std::move(opened));
  return true;
}

absl::StatusOr<bool> Publisher::Send(const outbox::Record& record, relay::Ticket ticket) {
  if (record.topic == connected_.receipts_topic) [[unlikely]] {
    return Undeliverable("topic %s holds walpost's receipts, and takes no events",
                         Quoted(record.topic));
  }
  return connected_.producer->Send(record, ticket);
}

absl::StatusOr<bool> Publisher::SendOwn(const outbox::Record& record) {
  return connected_.producer->Send(record, kOwnTicket);
}

void Publisher::StartCommit() {
  worker_.emplace(
      [this](const StopFlag& stop) { committed_.Put(connected_.producer->Commit(stop)); });
}

void Publisher::Poll(relay::Deliveries& deliveries) {
  connected_.producer->Poll(deliveries);
  if (!transactional_) return;
  std::erase(deliveries.acked, kOwnTicket);
  if (std::erase(deliveries.refused, kOwnTicket) > 0)
    deliveries.failure = Failure("could not write a checkpoint: %s", MessageOf(deliveries.failure));
}

void Publisher::Close() {
  worker_.reset();
  if (connected_.producer != nullptr) options_ = connected_.producer->next_options();
  connected_ = {};
  opened_.Take();
  committed_.Take();
}

}  // namespace walpost::kafka
