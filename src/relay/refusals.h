#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "relay/position.h"

namespace walpost::relay {

// Narrows a batch that the broker refused down to the record at fault. It outlives the stream: the
// batch's events are read again, and this time each is sent alone.
class Refusals {
 public:
  void Suspect(std::vector<Position> batch) {
    suspects_ = std::move(batch);
    std::ranges::sort(suspects_);
  }
  bool IsSuspect(Position position) const {
    return !suspects_.empty() && std::ranges::binary_search(suspects_, position);
  }

  // The suspect at `position` was refused on its own.
  void Convict(Position position, const absl::Status& reason) { culprit_ = {position, reason}; }
  // Why the event at `position` was refused, given once for each time that it was.
  absl::Status TakeVerdict(Position position) {
    if (!culprit_ || culprit_->position != position) return absl::OkStatus();
    return std::exchange(culprit_, std::nullopt)->reason;
  }

 private:
  struct Culprit {
    Position position;
    absl::Status reason;
  };

  std::vector<Position> suspects_;
  std::optional<Culprit> culprit_;
};

}  // namespace walpost::relay
