#include "support/kafka_client.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <ostream>
#include <set>
#include <span>
#include <stdexcept>
#include <tuple>

namespace walpost::test {
namespace {

constexpr int kRequestMs = kPatience.count();

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void Require(rd_kafka_resp_err_t error, const std::string& action) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw std::runtime_error("could not " + action + ": " + rd_kafka_err2str(error));
  }
}

// Of one topic, or of all if `topic` is empty. Null if no broker answers soon.
Owned<const rd_kafka_metadata_t> TryMetadata(rd_kafka_t* client, const std::string& topic) {
  const Owned<rd_kafka_topic_t> only(
      topic.empty() ? nullptr : rd_kafka_topic_new(client, topic.c_str(), nullptr),
      rd_kafka_topic_destroy);
  const rd_kafka_metadata_t* metadata = nullptr;
  rd_kafka_metadata(client, topic.empty() ? 1 : 0, only.get(), &metadata, 3000);
  return {metadata, rd_kafka_metadata_destroy};
}

Owned<const rd_kafka_metadata_t> Metadata(rd_kafka_t* client, const std::string& topic = "") {
  Owned<const rd_kafka_metadata_t> metadata(nullptr, rd_kafka_metadata_destroy);
  if (!WaitFor([&] { return (metadata = TryMetadata(client, topic)) != nullptr; })) {
    throw std::runtime_error("no Kafka broker answers");
  }
  return metadata;
}

// Sends an admin request on the queue that `send` is given, and returns the answer.
template <typename Send>
Owned<rd_kafka_event_t> Ask(rd_kafka_t* client, const std::string& action, Send send) {
  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(client), rd_kafka_queue_destroy);
  send(queue.get());
  Owned<rd_kafka_event_t> answer(rd_kafka_queue_poll(queue.get(), -1), rd_kafka_event_destroy);
  Require(rd_kafka_event_error(answer.get()), action);
  return answer;
}

std::optional<std::string> Bytes(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string(static_cast<const char*>(data), size);
}

KafkaRecord ToRecord(const rd_kafka_message_t& message) {
  KafkaRecord record = {.topic = rd_kafka_topic_name(message.rkt),
                        .partition = message.partition,
                        .offset = message.offset,
                        .timestamp_ms = rd_kafka_message_timestamp(&message, nullptr),
                        .key = Bytes(message.key, message.key_len),
                        .value = Bytes(message.payload, message.len)};
  rd_kafka_headers_t* headers = nullptr;
  rd_kafka_message_headers(&message, &headers);
  for (size_t i = 0; headers != nullptr && i < rd_kafka_header_cnt(headers); ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(headers, i, &name, &value, &size);
    record.headers.emplace_back(name, Bytes(value, size));
  }
  return record;
}

// Partitions being read from their start into one queue, without a consumer group.
class Fetch {
 public:
  explicit Fetch(rd_kafka_t* consumer)
      : consumer_(consumer), queue_(rd_kafka_queue_new(consumer), rd_kafka_queue_destroy) {}
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;
  ~Fetch() {
    for (const auto& [topic, partition] : started_) rd_kafka_consume_stop(topic, partition);
  }

  void Add(const std::string& name, const std::vector<int64_t>& end_offsets) {
    rd_kafka_topic_t* topic = rd_kafka_topic_new(consumer_, name.c_str(), nullptr);
    topics_.emplace_back(topic, rd_kafka_topic_destroy);
    // Knowing the leaders first spares half a second of librdkafka's backing off.
    Metadata(consumer_, name);
    for (int partition = 0; partition < std::ssize(end_offsets); ++partition) {
      if (end_offsets[partition] == 0) continue;
      rd_kafka_consume_start_queue(topic, partition, 0, queue_.get());
      started_.emplace(topic, partition);
    }
  }

  void Drain(const std::function<void(KafkaRecord&&)>& visit) {
    for (auto open = started_; !open.empty();) {
      const Owned<rd_kafka_message_t> message(rd_kafka_consume_queue(queue_.get(), kRequestMs),
                                              rd_kafka_message_destroy);
      if (message == nullptr) {
        throw std::runtime_error(std::string("could not read to the end of ") +
                                 rd_kafka_topic_name(open.begin()->first));
      }
      const Partition partition(message->rkt, message->partition);
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        open.erase(partition);
      } else if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR && open.contains(partition)) {
        visit(ToRecord(*message));
      }
    }
  }

 private:
  using Partition = std::pair<rd_kafka_topic_t*, int>;

  rd_kafka_t* consumer_;
  Owned<rd_kafka_queue_t> queue_;
  std::vector<Owned<rd_kafka_topic_t>> topics_;
  std::set<Partition> started_;
};

}  // namespace

std::optional<std::string> KafkaRecord::Header(const std::string& name) const {
  std::optional<std::string> last;
  for (const auto& header : headers) {
    if (header.first == name) last = header.second;
  }
  return last;
}

std::ostream& operator<<(std::ostream& out, const KafkaRecord& record) {
  out << record.topic << '[' << record.partition << "]@" << record.offset
      << " key=" << record.key.value_or("null") << " value=" << record.value.value_or("null");
  for (const auto& [name, value] : record.headers) {
    out << ' ' << name << ':' << value.value_or("null");
  }
  return out;
}

KafkaClient::KafkaClient(std::string address, Settings properties)
    : address_(std::move(address)),
      properties_(std::move(properties)),
      admin_(nullptr, rd_kafka_destroy) {}

KafkaClient::Handle KafkaClient::Open(bool producer, const Settings& properties) const {
  const Settings common = {
      {"bootstrap.servers", address_},     {"log_level", "0"},
      {"socket.nagle.disable", "true"},    {"reconnect.backoff.ms", "10"},
      {"reconnect.backoff.max.ms", "200"}, {"topic.metadata.refresh.fast.interval.ms", "20"}};
  Owned<rd_kafka_conf_t> conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  std::array<char, 512> error{};
  for (const Settings* settings : {&common, &properties, &properties_}) {
    for (const auto& [name, value] : *settings) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
          RD_KAFKA_CONF_OK) {
        throw std::runtime_error(error.data());
      }
    }
  }
  if (producer) rd_kafka_conf_set_events(conf.get(), RD_KAFKA_EVENT_DR);
  Handle client(rd_kafka_new(producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(),
                             error.data(), error.size()),
                rd_kafka_destroy);
  if (client == nullptr) throw std::runtime_error(error.data());
  std::ignore = conf.release();  // The client owns it now.
  return client;
}

rd_kafka_t* KafkaClient::admin() {
  if (admin_ == nullptr) admin_ = Open(false, {{"isolation.level", "read_uncommitted"}});
  return admin_.get();
}

void KafkaClient::CreateTopic(const std::string& topic, int partitions, const Settings& config) {
  std::array<char, 512> error{};
  const Owned<rd_kafka_NewTopic_t> owner(
      rd_kafka_NewTopic_new(topic.c_str(), partitions, -1, error.data(), error.size()),
      rd_kafka_NewTopic_destroy);
  rd_kafka_NewTopic_t* request = owner.get();
  if (request == nullptr) throw std::runtime_error(error.data());
  for (const auto& [name, value] : config) {
    rd_kafka_NewTopic_set_config(request, name.c_str(), value.c_str());
  }
  const std::string action = "create topic " + topic;
  const auto answer = Ask(admin(), action, [&](rd_kafka_queue_t* queue) {
    rd_kafka_CreateTopics(admin(), &request, 1, nullptr, queue);
  });
  size_t count = 0;
  Require(rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(answer.get(), &count)),
          action);
  // A leader that answers for its offsets is ready for records.
  if (!WaitFor([&] { return !EndOffsets(topic).empty(); })) {
    Require(RD_KAFKA_RESP_ERR__TIMED_OUT, action);
  }
}

void KafkaClient::SetTopicConfig(const std::string& topic, const Settings& config) {
  const Owned<rd_kafka_ConfigResource_t> owner(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()),
      rd_kafka_ConfigResource_destroy);
  rd_kafka_ConfigResource_t* request = owner.get();
  for (const auto& [name, value] : config) {
    rd_kafka_ConfigResource_set_config(request, name.c_str(), value.c_str());
  }
  const std::string action = "configure topic " + topic;
  const auto answer = Ask(admin(), action, [&](rd_kafka_queue_t* queue) {
    rd_kafka_AlterConfigs(admin(), &request, 1, nullptr, queue);
  });
  size_t count = 0;
  Require(
      rd_kafka_ConfigResource_error(*rd_kafka_AlterConfigs_result_resources(answer.get(), &count)),
      action);
}

void KafkaClient::DeleteTopics(const Args& topics) {
  if (topics.empty()) return;
  std::vector<rd_kafka_DeleteTopic_t*> requests;
  for (const std::string& name : topics) requests.push_back(rd_kafka_DeleteTopic_new(name.c_str()));
  Ask(admin(), "delete topics", [&](rd_kafka_queue_t* queue) {
    rd_kafka_DeleteTopics(admin(), requests.data(), requests.size(), nullptr, queue);
    rd_kafka_DeleteTopic_destroy_array(requests.data(), requests.size());
  });
  const auto gone = [&] {
    const Args left = Topics();
    return std::ranges::find_first_of(left, topics) == left.end();
  };
  if (!WaitFor(gone)) Require(RD_KAFKA_RESP_ERR__TIMED_OUT, "delete topics");
}

void KafkaClient::DeleteRecords(const std::string& topic, int partition, int64_t before) {
  const Owned<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(1),
                                                    rd_kafka_topic_partition_list_destroy);
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = before;
  Ask(admin(), "delete records", [&](rd_kafka_queue_t* queue) {
    rd_kafka_DeleteRecords_t* request = rd_kafka_DeleteRecords_new(list.get());
    rd_kafka_DeleteRecords(admin(), &request, 1, nullptr, queue);
    rd_kafka_DeleteRecords_destroy(request);
  });
}

Args KafkaClient::Topics() {
  const auto metadata = Metadata(admin());
  Args names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    names.emplace_back(topic.topic);
  }
  std::ranges::sort(names);
  return names;
}

int KafkaClient::BrokerCount() {
  const auto metadata = TryMetadata(admin(), "");
  return metadata == nullptr ? 0 : metadata->broker_cnt;
}

std::vector<int> KafkaClient::Leaders(const std::string& topic) {
  const auto metadata = Metadata(admin(), topic);
  if (metadata->topic_cnt == 0) return {};
  std::vector<int> leaders(metadata->topics->partition_cnt);
  for (const auto& partition : std::span(metadata->topics->partitions, leaders.size())) {
    leaders.at(partition.id) = partition.leader;
  }
  return leaders;
}

std::vector<int64_t> KafkaClient::EndOffsets(const std::string& topic) {
  std::vector<int64_t> offsets;
  const auto answered = [&] {
    offsets.assign(Leaders(topic).size(), -1);
    if (offsets.empty()) return true;
    const Owned<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(1),
                                                      rd_kafka_topic_partition_list_destroy);
    for (int partition = 0; partition < std::ssize(offsets); ++partition) {
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset =
          RD_KAFKA_OFFSET_END;
    }
    if (rd_kafka_offsets_for_times(admin(), list.get(), 3000) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return false;
    }
    for (const auto& entry : std::span(list->elems, list->cnt)) {
      if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR) offsets.at(entry.partition) = entry.offset;
    }
    return std::ranges::min(offsets) >= 0;
  };
  if (!WaitFor(answered)) Require(RD_KAFKA_RESP_ERR__TIMED_OUT, "read the offsets of " + topic);
  return offsets;
}

int64_t KafkaClient::EndOffsetSum(const std::string& topic) {
  const std::vector<int64_t> offsets = EndOffsets(topic);
  return std::accumulate(offsets.begin(), offsets.end(), int64_t{0});
}

void KafkaClient::Scan(const Args& topics, const std::function<void(KafkaRecord&&)>& visit) {
  std::map<std::string, std::vector<int64_t>> ends;
  for (const std::string& topic : topics) ends[topic] = EndOffsets(topic);
  // The queue is large because older librdkafka naps for a second whenever it is full.
  const Handle consumer = Open(false, {{"isolation.level", "read_committed"},
                                       {"enable.partition.eof", "true"},
                                       {"enable.auto.commit", "false"},
                                       {"auto.offset.reset", "earliest"},
                                       {"fetch.wait.max.ms", "5"},
                                       {"fetch.error.backoff.ms", "20"},
                                       {"queued.min.messages", "10000000"},
                                       {"queued.max.messages.kbytes", "1048576"}});
  Fetch fetch(consumer.get());
  for (const auto& [topic, offsets] : ends) fetch.Add(topic, offsets);
  fetch.Drain(visit);
}

std::vector<KafkaRecord> KafkaClient::Read(const Args& topics) {
  std::vector<KafkaRecord> records;
  Scan(topics, [&](KafkaRecord&& record) { records.push_back(std::move(record)); });
  std::ranges::sort(records, {}, [](const KafkaRecord& record) {
    return std::tie(record.topic, record.partition, record.offset);
  });
  return records;
}

std::vector<KafkaRecord> KafkaClient::Await(const std::string& topic, size_t count,
                                            Duration deadline) {
  std::vector<KafkaRecord> records;
  const auto arrived = [&] {
    return std::cmp_greater_equal(EndOffsetSum(topic), count) &&
           (records = Read(topic)).size() >= count;
  };
  if (!WaitFor(arrived, deadline)) {
    throw std::runtime_error(topic + " has " + std::to_string(Read(topic).size()) +
                             " committed records, not " + std::to_string(count));
  }
  return records;
}

void KafkaClient::Produce(const std::vector<KafkaRecord>& records) const {
  // One request at a time keeps order through retries, even on a topic that is being created.
  const Handle producer = Open(true, {{"max.in.flight", "1"},
                                      {"partitioner", "murmur2_random"},
                                      {"message.max.bytes", "100000000"},
                                      {"message.timeout.ms", std::to_string(kRequestMs)},
                                      {"queue.buffering.max.messages", "10000000"}});
  if (!records.empty()) Metadata(producer.get(), records[0].topic);
  const auto data = [](const std::optional<std::string>& bytes) -> void* {
    return bytes ? const_cast<char*>(bytes->data()) : nullptr;
  };
  const auto size = [](const std::optional<std::string>& bytes) {
    return bytes ? bytes->size() : 0;
  };
  for (const KafkaRecord& record : records) {
    Owned<rd_kafka_headers_t> headers(rd_kafka_headers_new(0), rd_kafka_headers_destroy);
    for (const auto& [name, value] : record.headers) {
      rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), data(value),
                          static_cast<ssize_t>(size(value)));
    }
    Require(rd_kafka_producev(producer.get(), RD_KAFKA_V_TOPIC(record.topic.c_str()),
                              RD_KAFKA_V_PARTITION(record.partition),
                              RD_KAFKA_V_TIMESTAMP(record.timestamp_ms),
                              RD_KAFKA_V_KEY(data(record.key), size(record.key)),
                              RD_KAFKA_V_VALUE(data(record.value), size(record.value)),
                              RD_KAFKA_V_HEADERS(headers.get()), RD_KAFKA_V_END),
            "produce to " + record.topic);
    std::ignore = headers.release();  // The message owns them now.
  }
  const Owned<rd_kafka_queue_t> reports(rd_kafka_queue_get_main(producer.get()),
                                        rd_kafka_queue_destroy);
  for (size_t delivered = 0; delivered < records.size();) {
    const Owned<rd_kafka_event_t> event(rd_kafka_queue_poll(reports.get(), -1),
                                        rd_kafka_event_destroy);
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) continue;
    while (const rd_kafka_message_t* message = rd_kafka_event_message_next(event.get())) {
      Require(message->err, std::string("produce to ") + rd_kafka_topic_name(message->rkt));
      ++delivered;
    }
  }
}

}  // namespace walpost::test
