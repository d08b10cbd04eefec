#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/time/time.h"

namespace walpost::relay {

// How many bytes may be in flight inside a transaction. All must be acknowledged before it can
// commit, so under a quota a full buffer would outlast the broker's timeout at every try.
class TransactionWindow {
 public:
  explicit TransactionWindow(size_t most) : most_(most), bytes_(std::min(most, kFirst)) {}

  size_t bytes() const { return bytes_; }
  // A record had to wait for room.
  void NoteFull() { was_full_ = true; }
  // From the transaction's last record to its commit.
  void NoteCommit(absl::Duration took) {
    if (std::exchange(was_full_, false) && took < kQuick) bytes_ = std::min(2 * bytes_, most_);
    NoteAbort(took);
  }
  void NoteAbort(absl::Duration took) {
    if (took > kSlow) bytes_ = std::min(most_, std::max(bytes_ / 4, kLeast));
  }

 private:
  static constexpr size_t kFirst = 2 << 20;
  static constexpr size_t kLeast = 16 << 10;
  static constexpr absl::Duration kQuick = absl::Seconds(1);
  static constexpr absl::Duration kSlow = absl::Seconds(10);

  const size_t most_;
  size_t bytes_;
  bool was_full_ = false;
};

}  // namespace walpost::relay
