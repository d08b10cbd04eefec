#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kafka/client.h"
#include "outbox/record.h"

namespace walpost::kafka {

// Reads committed records from chosen partitions. It joins no consumer group and stores no
// offsets, so it needs no group ACL. Used on one thread.
class Reader {
 public:
  static constexpr int64_t kBeginning = RD_KAFKA_OFFSET_BEGINNING;

  struct Message {
    // At the end of what is committed, only the topic and partition of this are set.
    outbox::Record record;
    bool at_end = false;
    int64_t offset = 0;
    int64_t next_offset() const { return at_end ? offset : offset + 1; }
  };

  // The broker takes `fetch_wait` to say that it has nothing, and is then asked again.
  static absl::StatusOr<std::unique_ptr<Reader>> Open(
      const KafkaConfig& config, absl::Duration fetch_wait = absl::Milliseconds(10));
  ~Reader();

  absl::Status Start(const std::string& topic, int partition, int64_t offset);
  void Stop(std::string_view topic, int partition);

  // Null if nothing comes in time. The message lasts until the next call.
  absl::StatusOr<const Message*> Next(absl::Duration timeout);
  // The same from a thread that also sleeps on other things.
  void NotifyOnArrival(const Wakeup& wakeup);

 private:
  struct Partition {
    TopicHandle topic;
    int number = 0;
  };

  explicit Reader(std::unique_ptr<Client> client);

  const std::unique_ptr<Client> client_;
  const Queue queue_;
  std::vector<Partition> partitions_;
  Handle<rd_kafka_message_t, rd_kafka_message_destroy> held_;
  Message message_;
};

}  // namespace walpost::kafka
