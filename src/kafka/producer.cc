#include "kafka/producer.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "kafka/admin.h"

namespace walpost::kafka {
namespace {

// How long a reason to refuse a record is believed before the broker is asked again.
constexpr absl::Duration kRecheckAge = absl::Milliseconds(500);
// At least what Kafka's format adds to a record that is alone in its batch.
constexpr size_t kBatchOverhead = 68;
constexpr size_t kSmallestBatch = 256;
constexpr absl::Duration kTransactionTimeout = absl::Seconds(60);

Properties Defaults() {
  return {{"linger.ms", "0"},
          {"retry.backoff.ms", "10"},
          {"topic.metadata.refresh.fast.interval.ms", "10"},
          // Each topic's own limit is checked instead; brokers take requests of up to 100 MiB.
          {"message.max.bytes", "100000000"}};
}

Properties Forced(const KafkaConfig& config, const Producer::Options& options) {
  Properties forced = {
      {"acks", "all"},
      {"enable.idempotence", "true"},
      // A broker takes any first sequence number from a producer that it does not know. If a first
      // batch fails and a pipelined second lands, librdkafka reports both as stored.
      {"max.in.flight.requests.per.connection", "1"},
      {"partitioner", "murmur2_random"},
      // The caller keeps the budget.
      {"queue.buffering.max.messages", "10000000"},
      {"queue.buffering.max.kbytes", "2147483647"}};
  if (!config.properties().contains("batch.size") ||
      options.batch_bytes < Producer::Options().batch_bytes) {
    forced["batch.size"] = std::to_string(options.batch_bytes);
  }
  if (config.has_create_topics() || !options.creates_topics)
    forced["allow.auto.create.topics"] = "false";
  if (options.transactional_id.empty()) {
    // Otherwise a record that expires or is refused is overtaken by the next.
    forced["message.timeout.ms"] = "0";
    forced["enable.gapless.guarantee"] = "true";
  } else {
    forced["transactional.id"] = options.transactional_id;
  }
  return forced;
}

bool Compresses(const KafkaConfig& config) {
  return std::ranges::any_of(
      std::array{"compression.type", "compression.codec"}, [&](const char* name) {
        return config.properties().contains(name) && config.properties().at(name) != "none";
      });
}

bool IsTooLarge(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
         code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

// Refusals for what a batch holds, as against outages and missing rights.
bool IsRecordsFault(rd_kafka_resp_err_t code) {
  return IsTooLarge(code) || code == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
         code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP || code == RD_KAFKA_RESP_ERR_INVALID_MSG ||
         // Later releases mark the innocent records of such a batch with a code of their own.
         std::string_view(rd_kafka_err2name(code)) == "_INVALID_DIFFERENT_RECORD";
}

bool IsPurge(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
}

// To librdkafka a null pointer means null, whatever the length.
void* Pointer(const Bytes& bytes) {
  if (!bytes) return nullptr;
  return const_cast<char*>(bytes->empty() ? "" : bytes->data());
}

size_t Length(const Bytes& bytes) { return bytes ? bytes->size() : 0; }

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> Producer::Open(const KafkaConfig& config,
                                                         const Wakeup& wakeup,
                                                         const Options& options) {
  ASSIGN_OR_RETURN(
      std::unique_ptr<Client> client,
      Client::Open(config, Client::Role::kProducer, Defaults(), Forced(config, options)));
  return std::unique_ptr<Producer>(new Producer(std::move(client), config, wakeup, options));
}

Producer::Producer(std::unique_ptr<Client> client, KafkaConfig config, const Wakeup& wakeup,
                   const Options& options)
    : client_(std::move(client)),
      config_(std::move(config)),
      wakeup_(wakeup),
      batch_bytes_(options.batch_bytes),
      compresses_(Compresses(config_)),
      next_options_(options),
      topics_(*client_, config_, wakeup) {
  const uint64_t one = 1;
  rd_kafka_queue_io_event_enable(client_->queue(), wakeup.fd(), &one, sizeof(one));
}

Producer::~Producer() {
  rd_kafka_queue_io_event_enable(client_->queue(), -1, nullptr, 0);
  rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                     RD_KAFKA_PURGE_F_NON_BLOCKING);
}

absl::Status Producer::Connect(const StopFlag& stop) {
  now_ms_ = absl::ToUnixMillis(absl::Now());
  return client_->Call("reach a broker", stop, kDefaultTimeout, [&](int timeout_ms) {
    const rd_kafka_metadata_t* answer = nullptr;
    const rd_kafka_resp_err_t code =
        rd_kafka_metadata(client_->get(), 0, nullptr, &answer, timeout_ms);
    if (answer != nullptr) rd_kafka_metadata_destroy(answer);
    // No other thread polls yet, and a refused login shows only in the queue.
    client_->NextDeliveries();
    return code;
  });
}

absl::Status Producer::SendOwn(const outbox::Record& record, const StopFlag& stop) {
  const std::string topic(record.topic);
  TopicHandle& handle = own_topics_[topic];
  if (handle == nullptr) {
    handle.reset(rd_kafka_topic_new(client_->get(), topic.c_str(), nullptr));
    RETURN_IF_ERROR(Admin(*client_, stop).Describe(topic).status());
  }
  return Produce(handle.get(), record, 0);
}

absl::Status Producer::Admit(const TopicDirectory::Topic& topic,
                             const outbox::Record& record) const {
  RETURN_IF_ERROR(topic.problem);
  if (record.partition && (*record.partition < 0 || *record.partition >= topic.partitions))
      [[unlikely]] {
    return Undeliverable("topic %s has no partition %d", Quoted(record.topic), *record.partition)
        .Hint("It has %d; add more, and walpost carries on.", topic.partitions);
  }
  if (const size_t size = record.size() + kBatchOverhead;
      size > topic.largest_batch && !compresses_) [[unlikely]] {
    return Undeliverable("it is too large for topic %s", Quoted(record.topic))
        .Detail("It takes %s bytes, and the limit is %s.", HumanCount(size),
                HumanCount(topic.largest_batch))
        .Hint("Raise the topic's max.message.bytes, and walpost carries on.");
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Producer::Send(const outbox::Record& record, relay::Ticket ticket) {
  if (queue_.full(topics_.partitions())) return false;
  const TopicDirectory::Topic* topic = topics_.Find(record.topic);
  if (topic == nullptr) return false;
  if (!Admit(*topic, record).ok()) [[unlikely]] {
    topic = topics_.Find(record.topic, kRecheckAge);
    if (topic == nullptr) return false;
    RETURN_IF_ERROR(Admit(*topic, record));
  }
  if (topic->largest_batch < batch_bytes_ && batch_bytes_ > kSmallestBatch) [[unlikely]] {
    next_options_.batch_bytes = std::max(kSmallestBatch, topic->largest_batch * 7 / 8);
    return Outage("topic %s takes only %s at once, so the producer restarts with smaller batches",
                  Quoted(record.topic), HumanSize(topic->largest_batch));
  }
  // An old time in an event that was committed just now is the application's own choice.
  const bool stale = record.timestamp_ms != 0 &&
                     now_ms_ - std::max(record.timestamp_ms, record.committed_ms) > topic->stale_ms;
  RETURN_IF_ERROR(stale ? ProduceRestamped(topic->handle.get(), record, ticket)
                        : Produce(topic->handle.get(), record, ticket));
  return true;
}

// Retention counts from a record's timestamp, and would leave consumers little or no time.
absl::Status Producer::ProduceRestamped(rd_kafka_topic_t* topic, const outbox::Record& record,
                                        relay::Ticket ticket) {
  outbox::Record restamped = record;
  const std::string original = std::to_string(std::exchange(restamped.timestamp_ms, 0));
  restamped.headers.push_back({"walpost.timestamp", original});
  return Produce(topic, restamped, ticket);
}

absl::Status Producer::Produce(rd_kafka_topic_t* topic, const outbox::Record& record,
                               relay::Ticket ticket) {
  Handle<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
      rd_kafka_headers_new(record.headers.size()));
  for (const outbox::Header& header : record.headers) {
    rd_kafka_header_add(headers.get(), static_cast<const char*>(Pointer(header.name)),
                        std::ssize(header.name), Pointer(header.value),
                        static_cast<ssize_t>(Length(header.value)));
  }
  // Not produceva, which before 2.12 can free the headers twice.
  const rd_kafka_resp_err_t code = rd_kafka_producev(
      client_->get(), RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
      RD_KAFKA_VTYPE_PARTITION, record.partition.value_or(RD_KAFKA_PARTITION_UA),
      RD_KAFKA_VTYPE_KEY, Pointer(record.key), Length(record.key), RD_KAFKA_VTYPE_VALUE,
      Pointer(record.value), Length(record.value), RD_KAFKA_VTYPE_TIMESTAMP, record.timestamp_ms,
      RD_KAFKA_VTYPE_HEADERS, headers.get(), RD_KAFKA_VTYPE_OPAQUE, std::bit_cast<void*>(ticket),
      RD_KAFKA_VTYPE_END);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) [[likely]] {
    std::ignore = headers.release();  // The message owns them now.
    queue_.Add(record.size() + relay::kRecordOverhead);
    return absl::OkStatus();
  }
  if (IsTooLarge(code)) {
    return Undeliverable("it is too large, at %s bytes", HumanCount(record.size()))
        .Hint("Raise kafka.properties.message.max.bytes, and the topic's max.message.bytes.");
  }
  return client_->Explain(code, "send to topic " + Quoted(record.topic));
}

void Producer::Poll(relay::Deliveries& deliveries) {
  now_ms_ = absl::ToUnixMillis(absl::Now());
  Collect(deliveries);
  if (deliveries.failure.ok() && FatalError().ok()) [[likely]] {
    deliveries.failure = client_->login_error();
    return;
  }
  // The report that names the cause can trail the fatal error, and acks for other partitions are
  // worth a moment too.
  const absl::Time deadline = MonotonicNow() + absl::Milliseconds(200);
  while (rd_kafka_outq_len(client_->get()) > 0 && MonotonicNow() < deadline) {
    wakeup_.WaitUntil(MonotonicNow() + absl::Milliseconds(5));
    Collect(deliveries);
  }
  wakeup_.Notify();
  deliveries.failure.Update(FatalError());
}

void Producer::Collect(relay::Deliveries& deliveries) {
  while (const Event batch = client_->NextDeliveries()) CollectBatch(batch.get(), deliveries);
}

void Producer::CollectBatch(rd_kafka_event_t* batch, relay::Deliveries& deliveries) {
  queue_.Remove(rd_kafka_event_message_count(batch));
  const bool first_failure = deliveries.failure.ok();
  size_t refused_bytes = 0;
  const rd_kafka_message_t* last = nullptr;
  while (const rd_kafka_message_t* message = rd_kafka_event_message_next(batch)) {
    last = message;
    const auto ticket = std::bit_cast<relay::Ticket>(message->_private);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR && message->offset >= 0) [[likely]] {
      deliveries.acked.push_back(ticket);
      last_offset_ = message->offset;
    } else if (first_failure && IsRecordsFault(message->err)) {
      deliveries.refused.push_back(ticket);
      refused_bytes += message->len + message->key_len;
    }
  }
  if (last == nullptr || !first_failure || IsPurge(last->err)) return;
  const auto topic = [&] { return Quoted(rd_kafka_topic_name(last->rkt)); };
  if (!deliveries.refused.empty()) {
    const rd_kafka_resp_err_t code = rd_kafka_event_error(batch);
    deliveries.failure =
        Undeliverable("topic %s refused it: %s", topic(), rd_kafka_err2str(code))
            .Hint("Check the topic's max.message.bytes, cleanup.policy and timestamp limits.");
    if (IsTooLarge(code) && deliveries.refused.size() > 1) {
      next_options_.batch_bytes =
          std::max(kSmallestBatch, std::min(batch_bytes_, refused_bytes) / 2);
    }
  } else if (last->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    deliveries.failure = client_->Explain(last->err, "send to topic " + topic());
  } else if (last->offset < 0) {
    // librdkafka has only inferred that these were stored.
    deliveries.failure =
        Outage("topic %s acknowledged records without giving their offsets", topic());
  } else {
    client_->ForgetTrouble();
    topics_.NoteUse(rd_kafka_topic_name(last->rkt), last->partition);
  }
}

absl::Status Producer::FatalError() const {
  std::array<char, 512> text;  // NOLINT(*-member-init): filled only when there is an error.
  const rd_kafka_resp_err_t code = rd_kafka_fatal_error(client_->get(), text.data(), text.size());
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) [[likely]]
    return absl::OkStatus();
  return Error(client_->Explain(code, "go on producing")).Detail("%s.", text.data());
}

absl::Status Producer::Transact(const char* doing, const StopFlag& stop,
                                rd_kafka_error_t* (*call)(rd_kafka_t*, int)) {
  const auto code_of = [](rd_kafka_error_t* raw) {
    const Handle<rd_kafka_error_t, rd_kafka_error_destroy> error(raw);
    if (raw == nullptr) return RD_KAFKA_RESP_ERR_NO_ERROR;
    return rd_kafka_error_is_retriable(raw) != 0 ? RD_KAFKA_RESP_ERR__TIMED_OUT
                                                 : rd_kafka_error_code(raw);
  };
  RETURN_IF_ERROR(client_->Call(doing, stop, kTransactionTimeout, [&](int timeout_ms) {
    return code_of(call(client_->get(), timeout_ms));
  }));
  const rd_kafka_resp_err_t code = code_of(rd_kafka_begin_transaction(client_->get()));
  return code == RD_KAFKA_RESP_ERR_NO_ERROR ? absl::OkStatus()
                                            : client_->Explain(code, "begin a transaction");
}

absl::Status Producer::FenceOlderProducers(const StopFlag& stop) {
  return Transact("start Kafka transactions", stop, rd_kafka_init_transactions);
}

absl::Status Producer::Commit(const StopFlag& stop) {
  return Transact("commit a Kafka transaction", stop, rd_kafka_commit_transaction);
}

}  // namespace walpost::kafka
