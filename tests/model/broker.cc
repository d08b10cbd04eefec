#include "model/broker.h"

#include <algorithm>

#include "base/status.h"

namespace walpost::model {
namespace {

size_t PartitionOf(const std::string& key, size_t partitions) {
  return key.empty() ? 0 : static_cast<size_t>(key.back()) % partitions;
}

}  // namespace

struct Broker::Producer {
  using Batch = std::vector<std::pair<Event*, relay::Ticket>>;

  Host* host = nullptr;
  bool closed = false;
  uint64_t epoch = 0;
  bool open = false;
  std::optional<relay::Opened> opened;
  std::array<Batch, kPartitions> queues;
  std::array<bool, kPartitions> busy{};
  relay::Deliveries deliveries;
  relay::ControlNews news;

  // What the relay has been told, against which its calls are checked.
  size_t unacknowledged = 0;
  bool storing = false;
  bool failed = false;
  bool paused = false;
};

void Broker::Stall(absl::Duration duration) { stalled_until_.fill(scheduler_.Now() + duration); }

void Broker::StallPartitionOf(const std::string& key, absl::Duration duration) {
  stalled_until_[PartitionOf(key, kPartitions - 1)] = scheduler_.Now() + duration;
}

void Broker::AnnounceOrders() {
  std::erase_if(followers_, [](const auto& follower) { return follower.expired(); });
  for (const std::weak_ptr<Producer>& follower : followers_) {
    scheduler_.After(scheduler_.Latency(), [this, producer = follower.lock()] {
      producer->news.control = control;
      if (!producer->closed) producer->host->wake();
    });
  }
}

void Broker::Write(const Checkpoint& checkpoint) {
  if (!control.checkpoint || checkpoint.generation() >= control.checkpoint->generation())
    control.checkpoint = checkpoint;
}

void Broker::AsClient(const Link& producer, Action action) {
  if (producer->closed) return;
  const absl::Duration frozen = producer->host->frozen_until - scheduler_.Now();
  if (frozen <= absl::ZeroDuration()) return action();
  scheduler_.After(frozen,
                   [this, producer, action = std::move(action)] { AsClient(producer, action); });
}

void Broker::WhenUp(size_t partition, Action action) {
  const absl::Duration stalled = stalled_until_[partition] - scheduler_.Now();
  scheduler_.After(std::max(stalled, absl::ZeroDuration()) + scheduler_.Latency(),
                   std::move(action));
}

void Broker::Request(const Link& producer, size_t partition, std::function<absl::Status()> apply,
                     Action done) {
  WhenUp(partition, [this, producer, apply = std::move(apply), done = std::move(done)]() mutable {
    if (producer->closed && scheduler_.OneIn(2)) return;
    // An ack without an offset reaches the relay as such a failure.
    absl::Status status = scheduler_.OneIn(error_odds) ? Outage("it was not stored") : apply();
    if (status.ok() && scheduler_.OneIn(error_odds)) status = Outage("the answer was lost");
    scheduler_.After(scheduler_.Latency(), [this, producer, status, done = std::move(done)] {
      AsClient(producer, [producer, status, done] {
        producer->deliveries.failure.Update(status);
        if (status.ok()) done();
        producer->host->wake();
      });
    });
  });
}

absl::Status Broker::CheckEpoch(const Producer& producer) const {
  if (transactional_ && producer.epoch != epoch_) return Outage("fenced by a newer producer");
  return absl::OkStatus();
}

// A partition stays busy after a failure, so nothing overtakes the failed batch.
void Broker::SendBatch(const Link& producer, size_t partition) {
  Producer::Batch& queue = producer->queues[partition];
  producer->busy[partition] = !queue.empty();
  if (queue.empty()) return;
  const auto end = queue.begin() + std::min<int>(std::ssize(queue), 1 + scheduler_.Below(12));
  const Producer::Batch batch(queue.begin(), end);
  queue.erase(queue.begin(), end);
  const auto refused = std::make_shared<bool>(false);
  const auto append = [this, producer, batch, refused]() -> absl::Status {
    RETURN_IF_ERROR(CheckEpoch(*producer));
    // A batch can also be refused for its size, though each of its records would pass.
    *refused =
        std::ranges::any_of(
            batch, [](const auto& record) { return record.first->flaw == Flaw::kRefused; }) ||
        (batch.size() > 1 && scheduler_.OneIn(error_odds));
    if (*refused) return absl::OkStatus();
    for (const auto& [event, ticket] : batch) {
      transactional_ ? open_transaction_.push_back(event) : audit_.Deliver(*event);
    }
    return absl::OkStatus();
  };
  Request(producer, partition, append, [this, producer, partition, batch, refused] {
    relay::Deliveries& deliveries = producer->deliveries;
    if (*refused && !deliveries.failure.ok()) return;
    for (const auto& [event, ticket] : batch)
      (*refused ? deliveries.refused : deliveries.acked).push_back(ticket);
    if (*refused) {
      deliveries.failure = Undeliverable("the topic refused it");
    } else {
      SendBatch(producer, partition);
    }
  });
}

void Broker::Publisher::Open() {
  const Link producer = producer_ = std::make_shared<Producer>();
  producer->host = &host_;
  const auto fence = [&broker = broker_, producer] {
    producer->epoch = ++broker.epoch_;
    broker.open_transaction_.clear();
    return absl::OkStatus();
  };
  broker_.Request(producer, kPartitions - 1, fence, [producer] { producer->open = true; });
}

absl::StatusOr<bool> Broker::Publisher::PollOpen() {
  RETURN_IF_ERROR(producer_->deliveries.failure);
  return producer_->open;
}

absl::StatusOr<bool> Broker::Publisher::Send(const outbox::Record& record, relay::Ticket ticket) {
  Audit& audit = broker_.audit_;
  Scheduler& scheduler = broker_.scheduler_;
  if (producer_->paused) audit.Violate("pause: a record was sent");
  if (producer_->failed || (producer_->storing && broker_.transactional_))
    audit.Violate("seam: a record was sent after a failure or during a commit");
  // The topic has to be looked up first.
  if (scheduler.OneIn(40)) {
    scheduler.After(scheduler.Latency(), [&host = host_] { host.wake(); });
    return false;
  }
  Event& event = audit.Find(record.id);
  if (event.flaw == Flaw::kRejected) return Undeliverable("it is too large");
  ++producer_->unacknowledged;
  const size_t partition = PartitionOf(event.key, kPartitions - 1);
  producer_->queues[partition].emplace_back(&event, ticket);
  if (!std::exchange(producer_->busy[partition], true)) {
    scheduler.After(absl::Microseconds(50), [&broker = broker_, producer = producer_, partition] {
      broker.AsClient(producer,
                      [&broker, producer, partition] { broker.SendBatch(producer, partition); });
    });
  }
  return true;
}

void Broker::Publisher::Poll(relay::Deliveries& deliveries) {
  deliveries = std::exchange(producer_->deliveries, {});
  producer_->unacknowledged -= deliveries.acked.size();
  producer_->failed |= !deliveries.failure.ok();
}

void Broker::Publisher::Close() {
  if (producer_ != nullptr) std::exchange(producer_, nullptr)->closed = true;
}

void Broker::ControlLink::Open(Role role) {
  const Link producer = producer_ =
      role != Role::kRead ? publisher_.producer_ : std::make_shared<Producer>();
  producer->host = &publisher_.host_;
  const auto opened = std::make_shared<relay::Opened>();
  const auto claim = [&broker = broker_, producer, opened] {
    *opened = {++broker.claims_, broker.control};
    broker.followers_.push_back(producer);
    return absl::OkStatus();
  };
  broker_.Request(producer, kPartitions - 1, claim,
                  [producer, opened] { producer->opened = *opened; });
}

absl::StatusOr<std::optional<relay::Opened>> Broker::ControlLink::PollOpen() {
  RETURN_IF_ERROR(producer_->deliveries.failure);
  if (producer_->opened) producer_->paused = producer_->opened->control.orders.pause.has_value();
  return producer_->opened;
}

void Broker::ControlLink::Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) {
  if (std::exchange(producer_->storing, true) ||
      (broker_.transactional_ && producer_->unacknowledged > 0)) {
    broker_.audit_.Violate("seam: a checkpoint was stored too early");
  }
  const auto commit = [&broker = broker_, producer = producer_, checkpoint,
                       receipts = std::move(receipts)] {
    RETURN_IF_ERROR(broker.CheckEpoch(*producer));
    for (Event* event : std::exchange(broker.open_transaction_, {})) broker.audit_.Deliver(*event);
    broker.audit_.Receipts(receipts);
    broker.Write(checkpoint);
    return absl::OkStatus();
  };
  broker_.Request(producer_, kPartitions - 1, commit,
                  [producer = producer_] { producer->news.checkpoint_stored = true; });
}

void Broker::ControlLink::Poll(relay::ControlNews& news) {
  news = std::exchange(producer_->news, {});
  producer_->storing &= !news.checkpoint_stored;
  if (news.control) producer_->paused = news.control->orders.pause.has_value();
}

void Broker::ControlLink::Close() {
  if (producer_ != nullptr) std::exchange(producer_, nullptr)->closed = true;
}

}  // namespace walpost::model
