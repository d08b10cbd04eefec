#pragma once

#include <algorithm>
#include <cstddef>

namespace walpost::kafka {

// Says when a longer queue in the producer would cost memory and gain no speed. A request carries
// one partition's batch, and the partitions take turns. So when each fills its batch just in time,
// they hold half a batch on average.
class QueueLimit {
 public:
  // Carries the stream through a broker's short pause.
  static constexpr size_t kLeastBytes = size_t{12} << 20;

  explicit QueueLimit(size_t batch_bytes) : batch_bytes_(batch_bytes) {}

  bool full(size_t partitions) const {
    return bytes_ >= std::max(kLeastBytes, partitions * batch_bytes_ / 2);
  }

  void Add(size_t bytes) {
    bytes_ += bytes;
    ++records_;
  }

  // A delivery report does not tell a record's whole size, so each counts as the mean.
  void Remove(size_t records) {
    if (records >= records_) {
      bytes_ = records_ = 0;
      return;
    }
    bytes_ -= bytes_ / records_ * records;
    records_ -= records;
  }

 private:
  size_t batch_bytes_;
  size_t bytes_ = 0;
  size_t records_ = 0;
};

}  // namespace walpost::kafka
