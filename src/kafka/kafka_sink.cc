#include "kafka/kafka_sink.h"

#include <glog/logging.h>

#include <limits>

#include "base/status.h"
#include "kafka/checkpoint_store.h"

namespace walpost::kafka {
namespace {

constexpr relay::Ticket kCheckpointTicket = std::numeric_limits<relay::Ticket>::max();

}  // namespace

void KafkaSink::Open(bool take_over) {
  follower_.emplace([this, take_over, options = options_](const StopFlag& stop) {
    if (absl::Status status = OpenAndFollow(take_over, options, stop); !status.ok())
      opened_.Put(std::move(status));
  });
}

absl::Status KafkaSink::OpenAndFollow(bool take_over, Producer::Options options,
                                      const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider_());
  ASSIGN_OR_RETURN(const std::unique_ptr<CheckpointStore> store,
                   CheckpointStore::Open(config, stop));
  Link link{.name = config.name(),
            .checkpoint_topic = config.kafka().checkpoint_topic(),
            .transactional = config.delivery().guarantee() == DeliveryConfig::EXACTLY_ONCE};
  if (!take_over) {
    ASSIGN_OR_RETURN(link.opened.control, store->Read());
    opened_.Put(std::move(link));
    return absl::OkStatus();
  }
  options.transactional_id = link.transactional ? TransactionalId(config.name()) : "";
  ASSIGN_OR_RETURN(link.producer, Producer::Open(config.kafka(), wakeup_, options));
  // Before the producer asks for the topic, or the broker might create it without compaction.
  RETURN_IF_ERROR(store->EnsureTopic());
  RETURN_IF_ERROR(link.producer->UseControlTopic(link.checkpoint_topic, stop));
  // This also settles a crashed relay's last transaction, so the checkpoint is read after it.
  if (link.transactional) RETURN_IF_ERROR(link.producer->FenceOlderProducers(stop));
  ASSIGN_OR_RETURN(link.opened.generation, store->Claim());
  link.opened.control = store->log().state();
  opened_.Put(std::move(link));

  absl::Status status = store->Tidy();
  if (status.ok())
    status = store->FollowOrders([this](relay::Orders orders) { orders_.Put(std::move(orders)); });
  // A relay that cannot hear its orders would ignore a pause.
  if (!status.ok())
    orders_.Put(Outage("could not follow the checkpoint topic: %s", OneLine(status)));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<relay::Opened>> KafkaSink::PollOpen() {
  std::optional<absl::StatusOr<Link>> opened = opened_.Take();
  if (!opened) return std::optional<relay::Opened>();
  ASSIGN_OR_RETURN(link_, *std::move(opened));
  return std::optional(link_.opened);
}

absl::Status KafkaSink::Store(const Checkpoint& checkpoint) {
  ControlRecord record;
  *record.mutable_checkpoint() = checkpoint;
  return link_.producer->SendControl(
      ControlLog(link_.name).Encode(std::move(record)).ToRecord(link_.checkpoint_topic),
      kCheckpointTicket);
}

void KafkaSink::Poll(relay::SinkNews& news) {
  relay::Deliveries& deliveries = news.deliveries;
  link_.producer->Poll(deliveries);
  if (std::erase(deliveries.refused, kCheckpointTicket) > 0) {
    deliveries.failure = Failure("could not write a checkpoint: %s", MessageOf(deliveries.failure));
  }
  if (std::erase(deliveries.acked, kCheckpointTicket) > 0) {
    if (link_.transactional) {
      committer_.emplace(
          [this](const StopFlag& stop) { committed_.Put(link_.producer->Commit(stop)); });
    } else {
      news.checkpoint_stored = true;
    }
  }
  if (const std::optional<absl::Status> committed = committed_.Take()) {
    news.checkpoint_stored = committed->ok();
    deliveries.failure.Update(*committed);
  }
  if (std::optional<absl::StatusOr<relay::Orders>> orders = orders_.Take()) {
    deliveries.failure.Update(orders->status());
    if (orders->ok()) news.orders = **std::move(orders);
  }
}

void KafkaSink::Close() {
  committer_.reset();
  if (link_.producer != nullptr) options_ = link_.producer->next_options();
  link_ = {};
  follower_.reset();
  opened_.Take();
  orders_.Take();
  committed_.Take();
}

}  // namespace walpost::kafka
