#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "command/sender.h"
#include "config/provider.h"
#include "postgres/poll/key_shares.h"
#include "relay/progress.h"
#include "walpost/config.pb.h"

namespace walpost::service {

// Sends the unsent rows of its shares of the keys, a batch at a time, and marks each batch once
// Kafka has it. Run blocks on both servers; the other methods are for other threads.
class Poller {
 public:
  Poller(ConfigProvider provider, outbox::Mapper& mapper)
      : provider_(std::move(provider)), mapper_(mapper) {}

  // Outlasts outages. After `finish` it ends with its batch; `abandon` ends it at once.
  absl::Status Run(const StopFlag& finish, const StopFlag& abandon);

  // Nothing is sent until the orders have been read once.
  void Obey(absl::StatusOr<relay::Orders> orders);
  absl::StatusOr<relay::Orders> orders() const;
  relay::Progress progress() const;

 private:
  struct Batch;
  static constexpr int kLargestBatch = 10'000;

  absl::Status Serve(const StopFlag& finish, const StopFlag& abandon);
  // These give whether more rows may be waiting.
  absl::StatusOr<bool> Round(postgres::Connection& connection, const postgres::KeyShares& shares,
                             std::span<const postgres::MarkedTable> tables,
                             const StopFlag& abandon);
  absl::StatusOr<bool> SendBatch(postgres::Connection& connection,
                                 const postgres::MarkedTable& table, const std::string& where);
  absl::Status Settle(postgres::Connection& connection, const postgres::MarkedTable& table,
                      Batch& batch);
  bool Pass(const std::string& table, const std::string& id, uint32_t row_version);
  void Enter(relay::State state, const absl::Status& problem = absl::OkStatus(),
             const std::string& event = "");
  void AwaitKafka(bool waiting);

  const ConfigProvider provider_;
  outbox::Mapper& mapper_;
  Config config_;
  std::optional<Connections> connections_;
  std::unique_ptr<Sender> sender_;
  relay::Orders passed_;  // The skips that have been used.
  int batch_rows_ = kLargestBatch;
  bool several_tables_ = false;
  bool ever_served_ = false;

  mutable std::mutex mutex_;
  absl::StatusOr<relay::Orders> orders_ = absl::UnavailableError("Kafka has not answered yet");
  relay::Progress progress_;
  std::optional<absl::Time> awaiting_kafka_since_;
};

}  // namespace walpost::service
