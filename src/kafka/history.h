#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kafka/admin.h"
#include "kafka/reader.h"

namespace walpost::kafka {

// A stretch of one partition.
struct Range {
  std::string topic;
  int partition = 0;
  int64_t first = 0;  // The oldest offset that the partition still has.
  int64_t from = 0;
  int64_t end = 0;
};

// The partition that the producer gives this record; none if that is left to chance.
std::optional<int> PartitionOf(const outbox::Record& record, size_t partitions);

// Moves each `from` to the first record stamped `since` or later. The ranges are those of one
// topic.
absl::Status SeekByTime(Client& client, const StopFlag& stop, absl::Time since,
                        std::vector<Range>& ranges);

// What topics already hold. Every call blocks. `config` must outlive it.
class History {
 public:
  static absl::StatusOr<History> Open(const KafkaConfig& config, const StopFlag& stop);

  // For each partition, from its first record stamped `since` or later to its present end. Empty if
  // there is no such topic.
  absl::StatusOr<std::vector<Range>> Ranges(const std::string& topic, absl::Time since);

  // Shows the ranges' committed records to `visit`, with the range's index. If that gives false,
  // the rest of the range is left unread.
  absl::Status Read(std::span<const Range> ranges,
                    const std::function<bool(size_t range, const Reader::Message&)>& visit);

  absl::StatusOr<bool> IsCompacted(const std::string& topic);

 private:
  History(const KafkaConfig& config, const StopFlag& stop, std::unique_ptr<Client> client)
      : config_(&config), stop_(&stop), client_(std::move(client)) {}

  const KafkaConfig* config_;
  const StopFlag* stop_;
  std::unique_ptr<Client> client_;
};

}  // namespace walpost::kafka
