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
// Once it has been seen not to, every missing topic would hold up all other events for that long.
constexpr absl::Duration kBriefPatience = absl::Milliseconds(100);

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

absl::Status Missing(const std::string& topic) {
  return Undeliverable("topic %s does not exist", Quoted(topic))
      .Hint("Create it, and walpost carries on; or set kafka.create_topics.");
}

// The producer's question also asks for the topic to be created, and a role that may not do that is
// told only that it lacks a right.
absl::Status ExplainDenial(const KafkaConfig& config, const std::string& topic,
                           const absl::Status& denial, const StopFlag& stop) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client,
                   Client::Open(config, Client::Role::kAdmin));
  ASSIGN_OR_RETURN(const TopicInfo info, Admin(*client, stop).Describe(topic));
  return info.partitions == 0 ? Missing(topic) : denial;
}

}  // namespace

absl::StatusOr<int> TopicDirectory::CountPartitions(Admin& admin, const std::string& topic,
                                                    bool first_time, const StopFlag& stop) {
  absl::StatusOr<TopicInfo> info = admin.Describe(topic);
  if (AccessError.Is(info.status())) return ExplainDenial(config_, topic, info.status(), stop);
  RETURN_IF_ERROR(info.status());
  if (info->partitions > 0) return info->partitions;
  if (config_.has_create_topics()) {
    const absl::Status created = CreateAsConfigured(admin, config_, topic);
    if (ConfigError.Is(created) || AccessError.Is(created))
      return Undeliverable("%s", MessageOf(created)).Hint("%s", HintOf(created));
    RETURN_IF_ERROR(created);
    info = admin.AwaitTopic(topic, kCreationPatience);
  } else if (first_time) {
    info = admin.AwaitTopic(topic, broker_creates_ ? kCreationPatience : kBriefPatience);
    if (info.ok()) broker_creates_ = info->partitions > 0;
  }
  RETURN_IF_ERROR(info.status());
  if (info->partitions == 0) return Missing(topic);
  return info->partitions;
}

TopicDirectory::Topic TopicDirectory::LookUp(const std::string& name, bool first_time,
                                             const StopFlag& stop) {
  Topic topic{TopicHandle(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr))};
  Admin admin(client_, stop);
  const absl::StatusOr<int> partitions = CountPartitions(admin, name, first_time, stop);
  topic.problem = partitions.status();
  topic.partitions = partitions.value_or(0);
  // Reading settings takes an ACL that producing does not. Without it, the broker says what is too
  // large.
  std::string limit;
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
  if (!absl::SimpleAtoi(limit, &topic.largest_batch)) topic.largest_batch = SIZE_MAX;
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
