#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kafka/client.h"

namespace walpost::kafka {

struct TopicInfo {
  std::string name;
  int partitions = 0;  // Zero if there is no such topic.
  int replicas = 0;
  int fewest_in_sync = 0;
  std::vector<int> leaderless;  // Partitions.
  int brokers = 0;              // In the cluster.
};

struct OffsetRange {
  int64_t first = 0;
  int64_t end = 0;  // The high watermark, past any open transaction.
};

// Blocking questions and changes to the cluster. It holds nothing of its own, so any thread may
// make one for a client.
class Admin {
 public:
  Admin(Client& client, const StopFlag& stop, absl::Duration timeout = kDefaultTimeout)
      : client_(client), stop_(stop), timeout_(timeout) {}

  // Through a producer, this may make the broker create the topic.
  absl::StatusOr<TopicInfo> Describe(const std::string& topic);
  // Those that the principal may see.
  absl::StatusOr<std::vector<TopicInfo>> ListTopics();
  absl::StatusOr<Properties> Settings(const std::string& topic);
  // Whether the ACLs let us produce to a topic that exists. Empty if there is no way to ask, as
  // with librdkafka before 2.3.
  std::optional<bool> MayWrite(const std::string& topic);
  // What tells a topic from an earlier one of its name, as kafka-topics.sh prints it. Empty if the
  // brokers give none, or with librdkafka before 2.3.
  absl::StatusOr<std::string> TopicId(const std::string& topic);
  absl::StatusOr<OffsetRange> Offsets(const std::string& topic, int partition);
  // Zero means the broker's default. A topic that exists already is no error; settings that the
  // broker refuses are a ConfigError.
  absl::Status Create(const std::string& topic, int partitions, int replicas,
                      const Properties& settings);
  // Changes one setting of a topic. It fails with librdkafka before 2.2.
  absl::Status Alter(const std::string& topic, const std::string& name, const std::string& value);
  // Describe, until the topic shows or `patience` runs out.
  absl::StatusOr<TopicInfo> AwaitTopic(const std::string& topic, absl::Duration patience);

  // Sends an admin request to the queue that it is given, and waits for the result.
  absl::StatusOr<Event> Request(
      const std::string& doing,
      const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send);

 private:
  absl::StatusOr<std::vector<TopicInfo>> Metadata(rd_kafka_topic_t* only, const std::string& doing);

  Client& client_;
  const StopFlag& stop_;
  const absl::Duration timeout_;
};

}  // namespace walpost::kafka
