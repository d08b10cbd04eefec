#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "kafka/queue_limit.h"
#include "kafka/topic_directory.h"
#include "outbox/record.h"
#include "relay/publisher.h"

namespace walpost::kafka {

// An ordered producer whose acknowledgements can be believed. It never gives up on a record and
// never leaves a gap: after the first failure it is spent, and must be replaced. Used on one
// thread, except where a method says otherwise.
class Producer {
 public:
  struct Options {
    std::string transactional_id;  // Empty for none.
    size_t batch_bytes = 1'000'000;
    bool creates_topics = true;
  };

  // `wakeup` is notified whenever Poll or Send may have something new.
  static absl::StatusOr<std::unique_ptr<Producer>> Open(const KafkaConfig& config,
                                                        const Wakeup& wakeup,
                                                        const Options& options);
  ~Producer();

  // Waits for a broker. Without that, librdkafka idles for up to a second before its first request.
  absl::Status Connect(const StopFlag& stop);
  // For a topic of walpost's own, which is known to exist. Blocks for its first record.
  absl::Status SendOwn(const outbox::Record& record, const StopFlag& stop);

  // As relay::Publisher's.
  absl::StatusOr<bool> Send(const outbox::Record& record, relay::Ticket ticket);
  void Poll(relay::Deliveries& deliveries);

  // These block, and may run on another thread while Poll is called. Each opens the next
  // transaction.
  absl::Status FenceOlderProducers(const StopFlag& stop);
  absl::Status Commit(const StopFlag& stop);

  // For this producer's replacement: smaller batches, if a topic turned out to need them.
  const Options& next_options() const { return next_options_; }
  // The offset of the last acknowledged record.
  int64_t last_offset() const { return last_offset_; }

 private:
  Producer(std::unique_ptr<Client> client, KafkaConfig config, const Wakeup& wakeup,
           const Options& options);
  absl::Status Admit(const TopicDirectory::Topic& topic, const outbox::Record& record) const;
  absl::Status Produce(rd_kafka_topic_t* topic, const outbox::Record& record, relay::Ticket ticket);
  absl::Status ProduceRestamped(rd_kafka_topic_t* topic, const outbox::Record& record,
                                relay::Ticket ticket);
  void Collect(relay::Deliveries& deliveries);
  void CollectBatch(rd_kafka_event_t* batch, relay::Deliveries& deliveries);
  absl::Status FatalError() const;
  absl::Status Transact(const char* doing, const StopFlag& stop,
                        rd_kafka_error_t* (*call)(rd_kafka_t*, int));

  const std::unique_ptr<Client> client_;
  const KafkaConfig config_;
  const Wakeup& wakeup_;
  const size_t batch_bytes_;
  const bool compresses_;
  Options next_options_;
  std::map<std::string, TopicHandle> own_topics_;
  int64_t now_ms_ = 0;  // As of the last Poll.
  TopicDirectory topics_;
  QueueLimit queue_{batch_bytes_};
  int64_t last_offset_ = -1;
};

}  // namespace walpost::kafka
