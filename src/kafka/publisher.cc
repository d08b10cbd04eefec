#include "kafka/publisher.h"

#include <limits>

#include "base/status.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {
namespace {

constexpr relay::Ticket kOwnTicket = std::numeric_limits<relay::Ticket>::max();

}  // namespace

void Publisher::Open() {
  worker_.emplace(
      [this, options = options_](const StopFlag& stop) { opened_.Put(Connect(options, stop)); });
}

absl::StatusOr<std::unique_ptr<Producer>> Publisher::Connect(Producer::Options options,
                                                             const StopFlag& stop) const {
  ASSIGN_OR_RETURN(const Config config, provider_());
  options.transactional_id = transactional_ ? TransactionalId(config.name()) : "";
  ASSIGN_OR_RETURN(std::unique_ptr<Producer> producer,
                   Producer::Open(config.kafka(), wakeup_, options));
  RETURN_IF_ERROR(producer->Connect(stop));
  if (transactional_) RETURN_IF_ERROR(producer->FenceOlderProducers(stop));
  return producer;
}

absl::StatusOr<bool> Publisher::PollOpen() {
  std::optional<absl::StatusOr<std::unique_ptr<Producer>>> opened = opened_.Take();
  if (!opened) return false;
  ASSIGN_OR_RETURN(producer_, *std::move(opened));
  return true;
}

absl::StatusOr<bool> Publisher::Send(const outbox::Record& record, relay::Ticket ticket) {
  return producer_->Send(record, ticket);
}

absl::StatusOr<bool> Publisher::SendOwn(const outbox::Record& record) {
  return producer_->Send(record, kOwnTicket);
}

void Publisher::StartCommit() {
  worker_.emplace([this](const StopFlag& stop) { committed_.Put(producer_->Commit(stop)); });
}

void Publisher::Poll(relay::Deliveries& deliveries) {
  producer_->Poll(deliveries);
  if (!transactional_) return;
  std::erase(deliveries.acked, kOwnTicket);
  if (std::erase(deliveries.refused, kOwnTicket) > 0)
    deliveries.failure = Failure("could not write a checkpoint: %s", MessageOf(deliveries.failure));
}

void Publisher::Close() {
  worker_.reset();
  if (producer_ != nullptr) options_ = producer_->next_options();
  producer_.reset();
  opened_.Take();
  committed_.Take();
}

}  // namespace walpost::kafka
