#pragma once

#include <memory>
#include <optional>

#include "base/worker.h"
#include "config/provider.h"
#include "kafka/control_log.h"
#include "kafka/producer.h"
#include "relay/sink.h"

namespace walpost::kafka {

inline std::string TransactionalId(const std::string& name) { return "walpost." + name; }

// The relay's Kafka. What librdkafka offers only as blocking calls runs on side threads, which
// notify `wakeup`.
class KafkaSink final : public relay::Sink {
 public:
  KafkaSink(ConfigProvider config, const Wakeup& wakeup)
      : provider_(std::move(config)),
        wakeup_(wakeup),
        opened_(wakeup),
        orders_(wakeup),
        committed_(wakeup) {}
  ~KafkaSink() override { Close(); }

  void Open(bool take_over) override;
  absl::StatusOr<std::optional<relay::Opened>> PollOpen() override;
  absl::StatusOr<bool> Send(const outbox::Record& record, relay::Ticket ticket) override {
    return link_.producer->Send(record, ticket);
  }
  absl::Status Store(const Checkpoint& checkpoint) override;
  void Poll(relay::SinkNews& news) override;
  void Close() override;

 private:
  struct Link {
    relay::Opened opened;
    std::string name;
    std::string checkpoint_topic;
    bool transactional = false;
    std::unique_ptr<Producer> producer;
  };

  absl::Status OpenAndFollow(bool take_over, Producer::Options options, const StopFlag& stop);

  const ConfigProvider provider_;
  const Wakeup& wakeup_;
  Producer::Options options_;
  Link link_;
  Mailbox<absl::StatusOr<Link>> opened_;
  Mailbox<absl::StatusOr<relay::Orders>> orders_;
  Mailbox<absl::Status> committed_;
  std::optional<Worker> follower_;
  std::optional<Worker> committer_;
};

}  // namespace walpost::kafka
