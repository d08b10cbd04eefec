#include "kafka/reader.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"

namespace walpost::kafka {
namespace {

// The first release with fetch.queue.backoff.ms; before it, a full queue pauses fetching for 1 s.
constexpr int kFirstWithQueueBackoff = 0x02020000;

Bytes View(const void* bytes, size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(bytes), size);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> Reader::Open(const KafkaConfig& config,
                                                     absl::Duration fetch_wait) {
  Properties defaults = {{"queued.max.messages.kbytes", "16384"},
                         {"fetch.max.bytes", "8388608"},
                         {"fetch.error.backoff.ms", "20"}};
  if (rd_kafka_version() >= kFirstWithQueueBackoff) defaults["fetch.queue.backoff.ms"] = "5";
  ASSIGN_OR_RETURN(
      std::unique_ptr<Client> client,
      Client::Open(config, Client::Role::kConsumer, defaults,
                   {{"isolation.level", "read_committed"},
                    {"enable.partition.eof", "true"},
                    {"enable.auto.commit", "false"},
                    {"enable.auto.offset.store", "false"},
                    {"auto.offset.reset", "error"},
                    // The limit for producing, which fetch.max.bytes may not be under.
                    {"message.max.bytes", "1000000"},
                    {"fetch.wait.max.ms", std::to_string(absl::ToInt64Milliseconds(fetch_wait))}}));
  return std::unique_ptr<Reader>(new Reader(std::move(client)));
}

Reader::Reader(std::unique_ptr<Client> client)
    : client_(std::move(client)), queue_(rd_kafka_queue_new(client_->get())) {}

Reader::~Reader() {
  rd_kafka_queue_io_event_enable(queue_.get(), -1, nullptr, 0);
  for (const Partition& partition : partitions_)
    rd_kafka_consume_stop(partition.topic.get(), partition.number);
}

absl::Status Reader::Start(const std::string& topic, int partition, int64_t offset) {
  TopicHandle handle(rd_kafka_topic_new(client_->get(), topic.c_str(), nullptr));
  if (handle == nullptr)
    return client_->Explain(rd_kafka_last_error(), "read topic " + Quoted(topic));
  // Unless it knows the topic's leaders by the start, librdkafka waits up to a second for a timer.
  const bool known = std::ranges::any_of(
      partitions_, [&](const Partition& started) { return started.topic.get() == handle.get(); });
  const rd_kafka_metadata_t* metadata = nullptr;
  if (!known && rd_kafka_metadata(client_->get(), 0, handle.get(), &metadata, 500) ==
                    RD_KAFKA_RESP_ERR_NO_ERROR) {
    rd_kafka_metadata_destroy(metadata);
  }
  if (rd_kafka_consume_start_queue(handle.get(), partition, offset, queue_.get()) != 0)
    return client_->Explain(rd_kafka_last_error(), "read topic " + Quoted(topic));
  partitions_.push_back({std::move(handle), partition});
  return absl::OkStatus();
}

void Reader::Stop(std::string_view topic, int partition) {
  std::erase_if(partitions_, [&](const Partition& started) {
    if (started.number != partition || rd_kafka_topic_name(started.topic.get()) != topic)
      return false;
    rd_kafka_consume_stop(started.topic.get(), partition);
    return true;
  });
}

void Reader::NotifyOnArrival(const Wakeup& wakeup) {
  const uint64_t one = 1;
  rd_kafka_queue_io_event_enable(queue_.get(), wakeup.fd(), &one, sizeof(one));
}

absl::StatusOr<const Reader::Message*> Reader::Next(absl::Duration timeout) {
  held_.reset(
      rd_kafka_consume_queue(queue_.get(), static_cast<int>(absl::ToInt64Milliseconds(timeout))));
  if (held_ == nullptr) {
    client_->NextDeliveries();
    RETURN_IF_ERROR(client_->login_error());
    return nullptr;
  }
  outbox::Record& record = message_.record;
  record.topic = held_->rkt == nullptr ? "" : rd_kafka_topic_name(held_->rkt);
  record.partition = held_->partition;
  record.headers.clear();
  record.id = {};
  message_.offset = held_->offset;
  message_.at_end = held_->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
  if (message_.at_end) return &message_;
  if (held_->err != RD_KAFKA_RESP_ERR_NO_ERROR)
    return client_->Explain(held_->err, "read topic " + Quoted(record.topic));

  record.key = View(held_->key, held_->key_len);
  record.value = View(held_->payload, held_->len);
  record.timestamp_ms = rd_kafka_message_timestamp(held_.get(), nullptr);
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(held_.get(), &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    while (rd_kafka_header_get_all(headers, record.headers.size(), &name, &value, &size) ==
           RD_KAFKA_RESP_ERR_NO_ERROR) {
      record.headers.push_back({name, View(value, size)});
    }
  }
  return &message_;
}

}  // namespace walpost::kafka
