#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace walpost::outbox {

// The paths of encryption.fields, and in how many events each has found something. A path that
// never does is probably misspelled, and its field in the clear. Any thread may use this.
class EncryptedFields {
 public:
  EncryptedFields(std::vector<std::string> paths, std::string payload_column)
      : paths_(std::move(paths)),
        payload_column_(std::move(payload_column)),
        matches_(paths_.size()) {}

  const std::vector<std::string>& paths() const { return paths_; }
  const std::string& payload_column() const { return payload_column_; }

  void CountMatch(size_t path) { matches_[path].fetch_add(1, std::memory_order_relaxed); }
  uint64_t matches(size_t path) const { return matches_[path].load(std::memory_order_relaxed); }

 private:
  const std::vector<std::string> paths_;
  const std::string payload_column_;
  std::vector<std::atomic<uint64_t>> matches_;
};

}  // namespace walpost::outbox
