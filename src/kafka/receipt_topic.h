#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "kafka/admin.h"
#include "kafka/log_writer.h"
#include "kafka/reader.h"
#include "relay/control_store.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {

// The receipts' half of the Store: a record for each batch, under the relay's name, in the first
// partition of a topic that expires them.
class ReceiptTopic {
 public:
  // What the topic is created with.
  static Properties Settings(const Config& config);

  // All but `config` must outlive it.
  ReceiptTopic(Config config, Client& client, LogWriter& writer, const StopFlag& stop,
               absl::Duration timeout);

  absl::Status Prepare();
  absl::Status Add(std::span<const ReceiptBatch> batches);
  absl::Status Read(const relay::ReceiptQuery& query,
                    const std::function<bool(const ReceiptBatch&)>& visit);
  absl::StatusOr<absl::Time> KeptSince();

 private:
  // What a stretch of the topic was found to hold, so that a later search can pass it by.
  struct Stretch {
    int64_t end = 0;
    size_t bytes = 0;
    int64_t oldest_us = std::numeric_limits<int64_t>::max();
    int64_t newest_us = std::numeric_limits<int64_t>::min();
  };

  absl::Status Create();
  absl::Status CheckRetention();
  // Both are zero if there is no topic.
  absl::StatusOr<OffsetRange> Offsets();
  // The next message at or after `offset`.
  absl::StatusOr<const Reader::Message*> ReadAt(int64_t offset);
  void StopReading();
  // Gives false if `visit` did.
  absl::StatusOr<bool> Search(int64_t from, int64_t end, const relay::ReceiptQuery& query,
                              const std::function<bool(const ReceiptBatch&)>& visit);
  void Remember(int64_t from, int64_t end, const ReceiptBatch& batch);

  const Config config_;
  const std::string topic_;
  Client& client_;
  Admin admin_;
  LogWriter& writer_;
  const StopFlag& stop_;
  const absl::Duration timeout_;
  bool found_ = false;
  std::unique_ptr<Reader> reader_;
  std::optional<int64_t> reading_at_;
  std::map<int64_t, Stretch> stretches_;  // By first offset.
};

}  // namespace walpost::kafka
