#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/process.h"

struct rd_kafka_s;

namespace walpost::test {

struct KafkaRecord {
  std::string topic;
  int partition = -1;
  int64_t offset = 0;
  int64_t timestamp_ms = 0;
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::vector<std::pair<std::string, std::optional<std::string>>> headers;

  // The last header of that name. Nothing if there is none, or its value is null.
  std::optional<std::string> Header(const std::string& name) const;
};

std::ostream& operator<<(std::ostream& out, const KafkaRecord& record);

// Looks at a cluster through plain librdkafka, sharing no code with the product. Never creates a
// topic by asking about it: one that does not exist reads as empty.
class KafkaClient {
 public:
  explicit KafkaClient(std::string address, Settings properties = {});

  // The bootstrap servers.
  const std::string& address() const { return address_; }

  // Creating and deleting wait until they show. SetTopicConfig replaces the topic's whole config.
  void CreateTopic(const std::string& topic, int partitions = 12, const Settings& config = {});
  void SetTopicConfig(const std::string& topic, const Settings& config);
  void DeleteTopics(const Args& topics);
  // Removes a partition's records before an offset, as retention would.
  void DeleteRecords(const std::string& topic, int partition, int64_t before);

  Args Topics();
  // The brokers that are up and serving; 0 if none answers.
  int BrokerCount();
  // By partition, the broker that leads it, or -1.
  std::vector<int> Leaders(const std::string& topic);

  // By partition. They count transaction markers and aborted records too.
  std::vector<int64_t> EndOffsets(const std::string& topic);
  int64_t EndOffsetSum(const std::string& topic);

  // Every committed record now in the topics, ordered by topic, partition and offset.
  std::vector<KafkaRecord> Read(const Args& topics);
  std::vector<KafkaRecord> Read(const std::string& topic) { return Read(Args{topic}); }
  // Read, once it gives at least `count` records. Throws if it never does.
  std::vector<KafkaRecord> Await(const std::string& topic, size_t count,
                                 Duration deadline = kPatience);
  // The same records without holding them all. Partitions interleave.
  void Scan(const Args& topics, const std::function<void(KafkaRecord&&)>& visit);

  // Waits for the acknowledgements. A partition of -1 means the one Java would choose.
  void Produce(const std::vector<KafkaRecord>& records) const;

 private:
  using Handle = std::unique_ptr<rd_kafka_s, void (*)(rd_kafka_s*)>;

  Handle Open(bool producer, const Settings& properties) const;
  rd_kafka_s* admin();

  std::string address_;
  Settings properties_;
  Handle admin_;
};

}  // namespace walpost::test
