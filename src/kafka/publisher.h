#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/worker.h"
#include "config/provider.h"
#include "kafka/producer.h"
#include "relay/publisher.h"

namespace walpost::kafka {

inline std::string TransactionalId(const std::string& name) { return "walpost." + name; }

// What librdkafka offers only as blocking calls runs on a side thread, which notifies `wakeup`.
class Publisher final : public relay::Publisher {
 public:
  static std::unique_ptr<relay::Publisher> Make(const ConfigProvider& config,
                                                const Wakeup& wakeup) {
    return std::make_unique<Publisher>(config, wakeup);
  }

  // If `transactional`, opening it fences older producers, and records show only after a Commit.
  Publisher(ConfigProvider config, const Wakeup& wakeup, bool transactional = false)
      : provider_(std::move(config)),
        wakeup_(wakeup),
        transactional_(transactional),
        opened_(wakeup),
        committed_(wakeup) {}
  ~Publisher() override { Close(); }

  void Open() override;
  absl::StatusOr<bool> PollOpen() override;
  absl::StatusOr<bool> Send(const outbox::Record& record, relay::Ticket ticket) override;
  void Poll(relay::Deliveries& deliveries) override;
  void Close() override;

  // As Send, for a record of the control store's that belongs in the open transaction.
  absl::StatusOr<bool> SendOwn(const outbox::Record& record);
  // Commits once all is acknowledged, and opens the next transaction. Poll must go on being called.
  void StartCommit();
  std::optional<absl::Status> TakeCommit() { return committed_.Take(); }

 private:
  absl::StatusOr<std::unique_ptr<Producer>> Connect(Producer::Options options,
                                                    const StopFlag& stop) const;

  const ConfigProvider provider_;
  const Wakeup& wakeup_;
  const bool transactional_;
  Producer::Options options_;
  std::unique_ptr<Producer> producer_;
  Mailbox<absl::StatusOr<std::unique_ptr<Producer>>> opened_;
  Mailbox<absl::Status> committed_;
  std::optional<Worker> worker_;
};

}  // namespace walpost::kafka
