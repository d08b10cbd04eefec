#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "model/audit.h"
#include "model/scheduler.h"
#include "relay/control_link.h"
#include "relay/publisher.h"

namespace walpost::model {

// Kafka, with the client in front of it: partitions that are each written one batch at a time,
// transactions, and the checkpoint topic.
class Broker {
 public:
  class Publisher;
  class ControlLink;

  Broker(Scheduler& scheduler, Audit& audit, bool transactional)
      : scheduler_(scheduler), audit_(audit), transactional_(transactional) {}

  // Requests wait, as the client makes them do through an outage.
  void Stall(absl::Duration duration);
  void StallPartitionOf(const std::string& key, absl::Duration duration);
  // Call it after changing control.orders.
  void AnnounceOrders();
  // The highest generation wins.
  void Write(const Checkpoint& checkpoint);

  relay::ControlState control;
  uint64_t error_odds = 0;  // One request in this many fails, before or after it took effect.

 private:
  struct Producer;
  using Link = std::shared_ptr<Producer>;
  // The last is the checkpoint topic's.
  static constexpr size_t kPartitions = 4;

  // A client's work, which a frozen process puts off and a closed client never does.
  void AsClient(const Link& producer, Action action);
  // `apply` may run after the client has gone. `done` runs if that and the answer both succeed.
  void Request(const Link& producer, size_t partition, std::function<absl::Status()> apply,
               Action done);
  void WhenUp(size_t partition, Action action);
  void SendBatch(const Link& producer, size_t partition);
  absl::Status CheckEpoch(const Producer& producer) const;

  Scheduler& scheduler_;
  Audit& audit_;
  const bool transactional_;
  std::array<absl::Time, kPartitions> stalled_until_{};
  uint64_t claims_ = 0;
  uint64_t epoch_ = 0;
  std::vector<Event*> open_transaction_;
  std::vector<std::weak_ptr<Producer>> followers_;
};

class Broker::Publisher final : public relay::Publisher {
 public:
  Publisher(Broker& broker, Host& host) : broker_(broker), host_(host) {}

  void Open() override;
  absl::StatusOr<bool> PollOpen() override;
  absl::StatusOr<bool> Send(const outbox::Record& record, relay::Ticket ticket) override;
  void Poll(relay::Deliveries& deliveries) override;
  void Close() override;

 private:
  friend ControlLink;

  Broker& broker_;
  Host& host_;
  Link producer_;
};

// It stores through the publisher's producer, whose transactions it commits.
class Broker::ControlLink final : public relay::ControlLink {
 public:
  explicit ControlLink(Publisher& publisher) : broker_(publisher.broker_), publisher_(publisher) {}

  void Open(Role role) override;
  absl::StatusOr<std::optional<relay::Opened>> PollOpen() override;
  void Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) override;
  void Poll(relay::ControlNews& news) override;
  void Close() override;

 private:
  Broker& broker_;
  Publisher& publisher_;
  Link producer_;
};

}  // namespace walpost::model
