#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "base/worker.h"
#include "kafka/admin.h"
#include "kafka/client.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {

// Knows whether a topic can take a record, before it is produced. librdkafka would queue it and
// fail it half a minute later, by when later events would have gone ahead. Used on one thread.
class TopicDirectory {
 public:
  struct Topic {
    TopicHandle handle;
    int partitions = 0;
    size_t largest_batch = 0;
    int64_t stale_ms = 0;  // The age at which a record has used up too much of its retention.
    absl::Status problem;
    absl::Time checked = absl::InfinitePast();
  };

  TopicDirectory(Client& client, const KafkaConfig& config, const Wakeup& wakeup)
      : client_(client), config_(config), found_(wakeup) {}

  // Null while the topic is being looked up, or created, in the background; the wakeup tells when
  // to ask again. What is known of it is at most `max_age` old.
  Topic* Find(std::string_view name, absl::Duration max_age = absl::InfiniteDuration());
  // A record was stored in this partition.
  void NoteUse(std::string_view name, int partition);
  // Of all topics that have been looked up.
  size_t partitions() const { return partitions_; }

 private:
  Topic LookUp(const std::string& name, bool first_time, const StopFlag& stop);
  absl::StatusOr<int> CountPartitions(Admin& admin, const std::string& topic, bool first_time,
                                      const StopFlag& stop);

  Client& client_;
  const KafkaConfig& config_;
  absl::node_hash_map<std::string, Topic> topics_;
  size_t partitions_ = 0;
  bool broker_creates_ = true;  // For all that the look-ups have shown.
  Mailbox<std::pair<std::string, Topic>> found_;
  std::optional<Worker> looking_;
};

}  // namespace walpost::kafka
