#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "inbox/entry.h"
#include "postgres/connection.h"

namespace walpost::inbox {

using Partition = std::pair<std::string, int>;
using Offsets = std::map<Partition, int64_t>;

// The tables of sql/inbox.sql.
class Store {
 public:
  struct Added {
    uint64_t fresh = 0;
    // The first entry whose identity is known with another payload. If set, nothing was stored.
    std::optional<size_t> conflict;
  };

  explicit Store(postgres::Connection connection) : connection_(std::move(connection)) {}

  // Fails unless the tables exist, or are to be created, and are of our format.
  absl::Status Prepare(bool create);
  // Makes this the only reader of the topics, or gives false.
  absl::StatusOr<bool> Lock(std::span<const std::string> topics);
  absl::StatusOr<Offsets> ReadOffsets();
  // Stores the new entries, in order, in one transaction with the offsets.
  absl::StatusOr<Added> Add(std::span<const Entry> entries, const Offsets& next);
  // Deletes a batch of the topics' entries that were processed that long ago. Gives their number.
  absl::StatusOr<uint64_t> Prune(const std::vector<std::string>& topics, absl::Duration age);

 private:
  postgres::Connection connection_;
};

}  // namespace walpost::inbox
