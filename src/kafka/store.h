#pragma once

#include <memory>

#include "kafka/admin.h"
#include "kafka/log_writer.h"
#include "kafka/reader.h"
#include "kafka/receipt_topic.h"
#include "relay/control_records.h"
#include "relay/control_store.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {

// The control store in Kafka: the first partition of a compacted topic, and a topic of receipts.
class Store final : public relay::ControlStore {
 public:
  // What the checkpoint topic is created with.
  static Properties TopicSettings();

  static absl::StatusOr<std::unique_ptr<relay::ControlStore>> Open(const Config& config,
                                                                   const StopFlag& stop,
                                                                   absl::Duration timeout);

  absl::Status Prepare() override;
  absl::StatusOr<relay::ControlState> Read() override;
  absl::StatusOr<uint64_t> Claim() override;
  absl::Status Write(const ControlRecord& record) override;
  absl::Status Tidy() override;
  absl::StatusOr<std::optional<relay::ControlState>> Follow(const Wakeup& interrupt) override;

  absl::Status PrepareReceipts() override { return receipts_.Prepare(); }
  absl::Status AddReceipts(std::span<const ReceiptBatch> batches) override {
    return receipts_.Add(batches);
  }
  absl::Status ReadReceipts(const relay::ReceiptQuery& query,
                            const std::function<bool(const ReceiptBatch&)>& visit) override {
    return receipts_.Read(query, visit);
  }
  absl::StatusOr<absl::Time> ReceiptsKeptSince() override { return receipts_.KeptSince(); }

 private:
  Store(const Config& config, std::unique_ptr<Client> client, const StopFlag& stop,
        absl::Duration timeout);

  const std::string& topic() const { return config_.checkpoint_topic(); }
  absl::StatusOr<bool> FindTopic();
  absl::StatusOr<int64_t> Append(const std::vector<relay::ControlRecords::Entry>& entries);
  absl::Status ReadTo(int64_t end_offset);
  // Gives whether anything came.
  absl::StatusOr<bool> ReadOne(absl::Duration timeout);

  const KafkaConfig config_;
  const StopFlag& stop_;
  const absl::Duration timeout_;
  const std::unique_ptr<Client> client_;
  Admin admin_;
  relay::ControlRecords records_;
  bool topic_found_ = false;
  int64_t next_offset_ = 0;
  uint64_t version_told_ = 0;
  bool following_ = false;
  Wakeup arrived_;
  LogWriter writer_;
  std::unique_ptr<Reader> reader_;
  ReceiptTopic receipts_;
};

}  // namespace walpost::kafka
