#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kafka/admin.h"
#include "kafka/control_log.h"
#include "kafka/producer.h"
#include "kafka/reader.h"

namespace walpost::kafka {

// One relay's checkpoint and orders, in the first partition of a compacted topic. Every call
// blocks, for at most the timeout. Used on one thread.
class CheckpointStore {
 public:
  // What the topic is created with.
  static Properties TopicSettings();

  static absl::StatusOr<std::unique_ptr<CheckpointStore>> Open(
      const Config& config, const StopFlag& stop, absl::Duration timeout = kDefaultTimeout);

  // Everything written before the call. Empty only if the topic is known to hold nothing of ours.
  absl::StatusOr<relay::ControlState> Read();

  // Creates the topic if need be, as every write does.
  absl::Status EnsureTopic();
  // Gives a generation above all that were claimed before. The
  // caller must then make sure that no relay has taken the slot meanwhile, before it writes a
  // checkpoint: that relay's later ones would lose to it.
  absl::StatusOr<uint64_t> Claim();
  absl::Status Write(const ControlRecord& record);
  // Lets compaction remove the checkpoints of older generations.
  absl::Status Tidy();

  // Calls `changed` whenever the orders do, until an error or the stop flag.
  absl::Status FollowOrders(const std::function<void(relay::Orders)>& changed);

  const ControlLog& log() const { return log_; }
  Admin& admin() { return admin_; }

 private:
  CheckpointStore(const Config& config, std::unique_ptr<Client> client, const StopFlag& stop,
                  absl::Duration timeout);
  const std::string& topic() const { return config_.checkpoint_topic(); }
  absl::StatusOr<bool> FindTopic();
  absl::Status Append(const std::vector<ControlLog::Entry>& entries);
  absl::Status ReadTo(int64_t end_offset);
  absl::Status ReadOne(absl::Duration timeout);

  const KafkaConfig config_;
  const StopFlag& stop_;
  const absl::Duration timeout_;
  const std::unique_ptr<Client> client_;
  Admin admin_;
  ControlLog log_;
  bool topic_found_ = false;
  int brokers_ = 1;
  int64_t next_offset_ = 0;
  Wakeup wakeup_;
  std::unique_ptr<Producer> writer_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace walpost::kafka
