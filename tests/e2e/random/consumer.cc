#include "e2e/random/consumer.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace walpost::test::explore {

Settings Consumer::TopicConfig() const {
  Settings config = {{"max.message.bytes", std::to_string(kSizeLimit * (raised_ ? 100 : 1))}};
  if (stage_.setup.topics == Setup::Topics::kShortLived)
    config.emplace_back("retention.ms", "3600000");
  // Kafka lets records be deleted on request only under the policy "delete".
  if (stage_.setup.topics == Setup::Topics::kCompacted)
    config.emplace_back("cleanup.policy", "compact,delete");
  return config;
}

std::string Consumer::CreateTopic(const std::string& suffix) {
  std::string topic = stage_.name + "_" + suffix;
  if (std::ranges::find(topics_, topic) == topics_.end()) {
    stage_.kafka.CreateTopic(topic, 2, TopicConfig());
    topics_.push_back(topic);
  }
  return topic;
}

void Consumer::RaiseSizeLimit() {
  if (std::exchange(raised_, true)) return;
  stage_.Note("max.message.bytes is raised");
  for (const std::string& topic : topics_) stage_.kafka.SetTopicConfig(topic, TopicConfig());
}

void Consumer::Read() {
  for (const KafkaRecord& record : stage_.kafka.Read(topics_)) {
    std::vector<Seen>& seen = partitions_[{record.topic, record.partition}];
    if (!seen.empty() && record.offset <= seen.back().offset) continue;
    seen.push_back({record.offset, record.key.value_or("")});
    stage_.oracle.See(record);
  }
}

void Consumer::Age() {
  Read();
  for (const auto& [partition, seen] : partitions_) {
    int64_t keep_from = seen.back().offset + 1;
    if (stage_.setup.topics == Setup::Topics::kCompacted) {
      std::map<std::string, int64_t> newest;
      for (const Seen& record : seen) newest[record.key] = record.offset;
      for (const auto& [key, offset] : newest) keep_from = std::min(keep_from, offset);
    }
    stage_.kafka.DeleteRecords(partition.first, partition.second, keep_from);
    stage_.Note(absl::StrFormat("partition %d of %s now starts at %d", partition.second,
                                partition.first, keep_from));
  }
}

}  // namespace walpost::test::explore
