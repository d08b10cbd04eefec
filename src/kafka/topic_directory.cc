#include "kafka/topic_directory.h"

#include <glog/logging.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "format/pattern.h"
#include "kafka/admin.h"

namespace walpost::kafka {
namespace {

// A broker that creates topics on demand still says "unknown" until it has.
constexpr absl::Duration kCreationPatience = absl::Seconds(5);
// For a topic whose retention cannot be read.
constexpr int64_t kCautiousStaleMs = 10 * 60 * 1000;
// The broker's default for max.message.bytes.
constexpr size_t kUsualLargestBatch = 1'048'588;

absl::StatusOr<bool> AnyMatches(const google::protobuf::RepeatedPtrField<std::string>& patterns,
                                const std::string& topic) {
  for (const std::string& text : patterns) {
    ASSIGN_OR_RETURN(const format::Pattern pattern, format::Pattern::Compile(text));
    if (pattern.Matches(topic)) return true;
  }
  return false;
}

absl::Status CreateAsConfigured(Admin& admin, const KafkaConfig& config, const std::string& topic) {
  KafkaConfig::CreateTopics settings = config.create_topics();
  for (const KafkaConfig::TopicGroup& group : config.topic_groups()) {
    ASSIGN_OR_RETURN(const bool included, AnyMatches(group.include(), topic));
    ASSIGN_OR_RETURN(const bool excluded, AnyMatches(group.exclude(), topic));
    if (!included || excluded) continue;
    settings.MergeFrom(group.create());
    break;
  }
  LOG(INFO) << "creating topic " << Quoted(topic);
  return admin.Create(topic, settings.partitions(), settings.replicas(),
                      {settings.config().begin(), settings.config().end()});
}

absl::StatusOr<int> CountPartitions(Admin& admin, const KafkaConfig& config,
                                    const std::string& topic, bool first_time) {
  ASSIGN_OR_RETURN(TopicInfo info, admin.Describe(topic));
  if (info.partitions > 0) return info.partitions;
  if (config.has_create_topics()) {
    const absl::Status created = CreateAsConfigured(admin, config, topic);
    if (ConfigError.Is(created))
      return Undeliverable("%s", MessageOf(created)).Hint("%s", HintOf(created));
    RETURN_IF_ERROR(created);
  }
  if (first_time || config.has_create_topics()) {
    ASSIGN_OR_RETURN(info, admin.AwaitTopic(topic, kCreationPatience));
  }
  if (info.partitions > 0) return info.partitions;
  return Undeliverable("topic %s does not exist", Quoted(topic))
      .Hint("Create it, and walpost carries on; or set kafka.create_topics.");
}

}  // namespace

TopicDirectory::Topic TopicDirectory::LookUp(const std::string& name, bool first_time,
                                             const StopFlag& stop) const {
  Topic topic{TopicHandle(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr))};
  Admin admin(client_, stop);
  const absl::StatusOr<int> partitions = CountPartitions(admin, config_, name, first_time);
  topic.problem = partitions.status();
  topic.partitions = partitions.value_or(0);
  // Reading settings takes an ACL that producing does not, so a guess must do without it.
  const auto configured = config_.properties().find("message.max.bytes");
  std::string limit = configured == config_.properties().end() ? "" : configured->second;
  topic.stale_ms = kCautiousStaleMs;
  if (absl::StatusOr<Properties> settings;
      partitions.ok() && (settings = admin.Settings(name)).ok()) {
    limit = (*settings)["max.message.bytes"];
    const std::string& policy = (*settings)["cleanup.policy"];
    if (int64_t kept = 0; absl::SimpleAtoi((*settings)["retention.ms"], &kept))
      topic.stale_ms = kept < 0 || policy == "compact" ? INT64_MAX : kept / 2;
    LOG_IF(WARNING, first_time && name != config_.checkpoint_topic() &&
                        policy.find("compact") != std::string::npos)
        << "topic " << Quoted(name)
        << " is compacted, so Kafka will keep only each key's last event";
  }
  if (!absl::SimpleAtoi(limit, &topic.largest_batch)) topic.largest_batch = kUsualLargestBatch;
  topic.checked = MonotonicNow();
  return topic;
}

TopicDirectory::Topic* TopicDirectory::Find(std::string_view name, absl::Duration max_age) {
  if (looking_) [[unlikely]] {
    std::optional<std::pair<std::string, Topic>> found = found_.Take();
    if (!found) return nullptr;
    looking_.reset();
    Topic& topic = topics_[found->first];
    partitions_ += found->second.partitions - topic.partitions;
    topic = std::move(found->second);
    if (found->first == name) return &topic;
  }
  const auto known = topics_.find(ToAbsl(name));
  const bool first_time = known == topics_.end();
  if (!first_time &&
      (max_age == absl::InfiniteDuration() || MonotonicNow() - known->second.checked <= max_age)) {
    return &known->second;
  }
  looking_.emplace([this, first_time, name = std::string(name)](const StopFlag& stop) {
    found_.Put({name, LookUp(name, first_time, stop)});
  });
  return nullptr;
}

void TopicDirectory::NoteUse(std::string_view name, int partition) {
  const auto known = topics_.find(ToAbsl(name));
  if (known == topics_.end() || partition < known->second.partitions) return;
  partitions_ += partition + 1 - known->second.partitions;
  known->second.partitions = partition + 1;
  LOG(WARNING) << "topic " << Quoted(name)
               << " has gained partitions, so keys have moved: a consumer "
               << "may see a key's new events before its older ones";
}

}  // namespace walpost::kafka
