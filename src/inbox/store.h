#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "inbox/entry.h"
#include "postgres/connection.h"

namespace walpost::inbox {

using Partition = std::pair<std::string, int>;
using Offsets = std::map<Partition, int64_t>;
// By the topic's name. An id is empty where Kafka or the client library gives none.
using TopicIds = std::map<std::string, std::string>;

// Where an event lay in its partition.
struct Landmark {
  int64_t offset = 0;
  Identity identity;
};
using Landmarks = std::map<Partition, Landmark>;

// The tables of sql/inbox.sql.
class Store {
 public:
  struct Added {
    uint64_t fresh = 0;
    // The first entry whose identity is known with another payload. If set, nothing was stored.
    std::optional<size_t> conflict;
  };

  explicit Store(postgres::Connection connection) : connection_(std::move(connection)) {}

  // Fails unless the tables exist, or are to be created, and are of our format. Adds the column
  // topic_id if it is missing and the role may; without it, no id is stored.
  absl::Status Prepare(bool create);
  // Makes this the only reader of the topics, or gives false.
  absl::StatusOr<bool> Lock(std::span<const std::string> topics);
  absl::StatusOr<Offsets> ReadOffsets();
  // The ids that the topic's offsets were read under, with an empty one for those that have none.
  absl::StatusOr<std::set<std::string>> ReadTopicIds(const std::string& topic);
  absl::Status SetTopicId(const std::string& topic, const std::string& id);
  // The newest entry of each of the topic's partitions that has a recent one.
  absl::StatusOr<Landmarks> ReadLandmarks(const std::string& topic);
  absl::StatusOr<bool> Has(const std::string& topic, const Identity& identity);
  // Stores the new entries, in order, in one transaction with the offsets.
  absl::StatusOr<Added> Add(std::span<const Entry> entries, const Offsets& next,
                            const TopicIds& ids);
  // Deletes a batch of the topics' entries that were processed that long ago. Gives their number.
  absl::StatusOr<uint64_t> Prune(const std::vector<std::string>& topics, absl::Duration age);

 private:
  absl::Status AddTopicIdColumn();

  postgres::Connection connection_;
  bool stores_ids_ = false;
};

}  // namespace walpost::inbox
