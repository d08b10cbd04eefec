#pragma once

#include <algorithm>

#include "base/clock.h"

namespace walpost::retention {

// Gives costly background work, such as a search of Kafka, a small share of the time.
class Budget {
 public:
  bool allows() const { return MonotonicNow() >= next_; }
  void Spend(absl::Duration work) {
    next_ = MonotonicNow() + std::clamp(kRestPerWork * work, kShortestRest, kLongestRest);
  }

 private:
  static constexpr int kRestPerWork = 20;
  static constexpr absl::Duration kShortestRest = absl::Seconds(2);
  static constexpr absl::Duration kLongestRest = absl::Hours(24);

  absl::Time next_ = absl::InfinitePast();
};

}  // namespace walpost::retention
