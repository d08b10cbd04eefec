#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"

namespace walpost {

// Shows a long job's progress on standard error: a bar on a terminal, else a line now and then.
class ProgressBar {
 public:
  // `total` may be an estimate, or zero if there is none.
  ProgressBar(std::string label, uint64_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void Add(uint64_t count = 1) {
    const bool time_to_look = (done_ + count) / kStride != done_ / kStride;
    done_ += count;
    if (time_to_look) Draw();
  }

 private:
  static constexpr uint64_t kStride = 64;
  void Draw();

  const std::string label_;
  const uint64_t total_;
  const bool terminal_;
  const absl::Time start_;
  absl::Time drawn_;
  uint64_t done_ = 0;
};

}  // namespace walpost
