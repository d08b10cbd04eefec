#include "kafka/admin.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_replace.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::kafka {
namespace {

TopicInfo Summarise(const rd_kafka_metadata_topic& topic, int brokers) {
  TopicInfo info{.name = topic.topic, .partitions = topic.partition_cnt, .brokers = brokers};
  for (const rd_kafka_metadata_partition& partition :
       std::span(topic.partitions, topic.partition_cnt)) {
    info.fewest_in_sync =
        info.replicas == 0 ? partition.isr_cnt : std::min(info.fewest_in_sync, partition.isr_cnt);
    info.replicas = partition.replica_cnt;
    if (partition.leader < 0) info.leaderless.push_back(partition.id);
  }
  return info;
}

}  // namespace

absl::StatusOr<std::vector<TopicInfo>> Admin::Metadata(rd_kafka_topic_t* only,
                                                       const std::string& doing) {
  const rd_kafka_metadata_t* answer = nullptr;
  RETURN_IF_ERROR(client_.Call(doing, stop_, timeout_, [&](int timeout_ms) {
    return rd_kafka_metadata(client_.get(), only == nullptr ? 1 : 0, only, &answer, timeout_ms);
  }));
  const Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  std::vector<TopicInfo> topics;
  for (const rd_kafka_metadata_topic& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.err == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION) {
      return Undeliverable("Kafka does not accept the topic name %s", Quoted(topic.topic))
          .Hint("It may differ from another topic's only in dots and underscores.");
    }
    if (topic.err != RD_KAFKA_RESP_ERR_NO_ERROR &&
        topic.err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART &&
        topic.err != RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE) {
      return client_.Explain(topic.err, doing);
    }
    topics.push_back(Summarise(topic, metadata->broker_cnt));
  }
  return topics;
}

absl::StatusOr<TopicInfo> Admin::Describe(const std::string& topic) {
  const std::string doing = "look up topic " + Quoted(topic);
  const TopicHandle handle(rd_kafka_topic_new(client_.get(), topic.c_str(), nullptr));
  if (handle == nullptr) return client_.Explain(rd_kafka_last_error(), doing);
  ASSIGN_OR_RETURN(std::vector<TopicInfo> topics, Metadata(handle.get(), doing));
  if (topics.size() != 1) return client_.Explain(RD_KAFKA_RESP_ERR__BAD_MSG, doing);
  return std::move(topics.front());
}

absl::StatusOr<std::vector<TopicInfo>> Admin::ListTopics() {
  return Metadata(nullptr, "list the topics");
}

absl::StatusOr<TopicInfo> Admin::AwaitTopic(const std::string& topic, absl::Duration patience) {
  TopicInfo info;
  const auto exists = [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(info, Describe(topic));
    return info.partitions > 0;
  };
  RETURN_IF_ERROR(Await(stop_, patience, exists).status());
  return info;
}

absl::StatusOr<Event> Admin::Request(
    const std::string& doing,
    const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send) {
  const Queue queue(rd_kafka_queue_new(client_.get()));
  const Handle<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client_.get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(
      options.get(), static_cast<int>(absl::ToInt64Milliseconds(timeout_)), nullptr, 0);
  send(options.get(), queue.get());
  Event result;
  RETURN_IF_ERROR(client_.Call(doing, stop_, timeout_, [&](int timeout_ms) {
    result.reset(rd_kafka_queue_poll(queue.get(), timeout_ms));
    return result == nullptr ? RD_KAFKA_RESP_ERR__TIMED_OUT : RD_KAFKA_RESP_ERR_NO_ERROR;
  }));
  const rd_kafka_resp_err_t code = rd_kafka_event_error(result.get());
  // Callers do without what is not offered, as they do without what is not granted.
  if (code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE ||
      code == RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION)
    return AccessError("cannot %s: the broker does not offer that", doing);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return client_.Explain(code, doing);
  return result;
}

absl::StatusOr<Properties> Admin::Settings(const std::string& topic) {
  const std::string doing = "read the settings of topic " + Quoted(topic);
  const Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  ASSIGN_OR_RETURN(const Event result, Request(doing, [&](const rd_kafka_AdminOptions_t* options,
                                                          rd_kafka_queue_t* queue) {
                     rd_kafka_ConfigResource_t* list = resource.get();
                     rd_kafka_DescribeConfigs(client_.get(), &list, 1, options, queue);
                   }));
  size_t count = 0;
  const rd_kafka_ConfigResource_t** answers = rd_kafka_DescribeConfigs_result_resources(
      rd_kafka_event_DescribeConfigs_result(result.get()), &count);
  const rd_kafka_resp_err_t code =
      count == 1 ? rd_kafka_ConfigResource_error(answers[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return client_.Explain(code, doing);
  const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(answers[0], &count);
  Properties settings;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry))
      settings[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return settings;
}

std::optional<bool> Admin::MayWrite([[maybe_unused]] const std::string& topic) {
#if RD_KAFKA_VERSION >= 0x02030000
  const char* name = topic.c_str();
  const Handle<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> names(
      rd_kafka_TopicCollection_of_topic_names(&name, 1));
  const absl::StatusOr<Event> result =
      Request("read the ACLs", [&](rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
        rd_kafka_error_destroy(rd_kafka_AdminOptions_set_include_authorized_operations(options, 1));
        rd_kafka_DescribeTopics(client_.get(), names.get(), options, queue);
      });
  if (!result.ok()) return std::nullopt;
  size_t count = 0;
  const rd_kafka_TopicDescription_t** topics = rd_kafka_DescribeTopics_result_topics(
      rd_kafka_event_DescribeTopics_result(result->get()), &count);
  if (count != 1) return std::nullopt;
  const rd_kafka_AclOperation_t* allowed =
      rd_kafka_TopicDescription_authorized_operations(topics[0], &count);
  if (allowed != nullptr && count > 0)
    return std::count(allowed, allowed + count, RD_KAFKA_ACL_OPERATION_WRITE) > 0;
#endif
  return std::nullopt;
}

absl::Status Admin::Alter(const std::string& topic, [[maybe_unused]] const std::string& name,
                          [[maybe_unused]] const std::string& value) {
  const std::string doing = "change the settings of topic " + Quoted(topic);
  rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
#if RD_KAFKA_VERSION >= 0x02020000
  const Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  rd_kafka_error_destroy(rd_kafka_ConfigResource_add_incremental_config(
      resource.get(), name.c_str(), RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET, value.c_str()));
  const auto send = [&](const rd_kafka_AdminOptions_t* options, rd_kafka_queue_t* queue) {
    rd_kafka_ConfigResource_t* list = resource.get();
    rd_kafka_IncrementalAlterConfigs(client_.get(), &list, 1, options, queue);
  };
  ASSIGN_OR_RETURN(const Event result, Request(doing, send));
  size_t count = 0;
  const rd_kafka_ConfigResource_t** answers = rd_kafka_IncrementalAlterConfigs_result_resources(
      rd_kafka_event_IncrementalAlterConfigs_result(result.get()), &count);
  if (count == 1) code = rd_kafka_ConfigResource_error(answers[0]);
#endif
  return code == RD_KAFKA_RESP_ERR_NO_ERROR ? absl::OkStatus() : client_.Explain(code, doing);
}

absl::StatusOr<std::string> Admin::TopicId([[maybe_unused]] const std::string& topic) {
#if RD_KAFKA_VERSION >= 0x02030000
  const std::string doing = "look up topic " + Quoted(topic);
  const char* name = topic.c_str();
  const Handle<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> names(
      rd_kafka_TopicCollection_of_topic_names(&name, 1));
  ASSIGN_OR_RETURN(const Event result, Request(doing, [&](const rd_kafka_AdminOptions_t* options,
                                                          rd_kafka_queue_t* queue) {
                     rd_kafka_DescribeTopics(client_.get(), names.get(), options, queue);
                   }));
  size_t count = 0;
  const rd_kafka_TopicDescription_t** topics = rd_kafka_DescribeTopics_result_topics(
      rd_kafka_event_DescribeTopics_result(result.get()), &count);
  const rd_kafka_resp_err_t code =
      count == 1 ? rd_kafka_error_code(rd_kafka_TopicDescription_error(topics[0]))
                 : RD_KAFKA_RESP_ERR__BAD_MSG;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return client_.Explain(code, doing);
  const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topics[0]);
  if (rd_kafka_Uuid_most_significant_bits(id) != 0 ||
      rd_kafka_Uuid_least_significant_bits(id) != 0) {
    // Kafka's own tools use the other alphabet of base64.
    return absl::StrReplaceAll(rd_kafka_Uuid_base64str(id), {{"+", "-"}, {"/", "_"}});
  }
#endif
  return "";
}

absl::StatusOr<OffsetRange> Admin::Offsets(const std::string& topic, int partition) {
  OffsetRange range;
  RETURN_IF_ERROR(client_.Call(
      "read the offsets of topic " + Quoted(topic), stop_, timeout_, [&](int timeout_ms) {
        const rd_kafka_resp_err_t code = rd_kafka_query_watermark_offsets(
            client_.get(), topic.c_str(), partition, &range.first, &range.end, timeout_ms);
        const bool electing = code == RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION ||
                              code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE ||
                              code == RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE ||
                              code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        return electing ? RD_KAFKA_RESP_ERR__TIMED_OUT : code;
      }));
  return range;
}

absl::Status Admin::Create(const std::string& topic, int partitions, int replicas,
                           const Properties& settings) {
  const std::string doing = "create topic " + Quoted(topic);
  const auto refused = [&](const char* why) {
    return ConfigError("cannot %s: %s", doing, why == nullptr ? "Kafka refused" : why)
        .Hint("Create it by hand, or correct kafka.create_topics.");
  };
  const Handle<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(rd_kafka_NewTopic_new(
      topic.c_str(), partitions > 0 ? partitions : -1, replicas > 0 ? replicas : -1, nullptr, 0));
  if (request == nullptr) return refused("too many partitions or replicas");
  for (const auto& [name, value] : settings)
    rd_kafka_NewTopic_set_config(request.get(), name.c_str(), value.c_str());
  ASSIGN_OR_RETURN(const Event result, Request(doing, [&](const rd_kafka_AdminOptions_t* options,
                                                          rd_kafka_queue_t* queue) {
                     rd_kafka_NewTopic_t* list = request.get();
                     rd_kafka_CreateTopics(client_.get(), &list, 1, options, queue);
                   }));
  size_t count = 0;
  const rd_kafka_topic_result_t** answers =
      rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(result.get()), &count);
  switch (const rd_kafka_resp_err_t code =
              count == 1 ? rd_kafka_topic_result_error(answers[0]) : RD_KAFKA_RESP_ERR__BAD_MSG) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
    case RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS:
      return absl::OkStatus();
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return refused(rd_kafka_topic_result_error_string(answers[0]));
    default:
      return client_.Explain(code, doing);
  }
}

}  // namespace walpost::kafka
