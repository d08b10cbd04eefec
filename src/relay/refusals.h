#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace walpost::relay {

// Tells an event from the others when it is read again.
using EventTag = std::pair<uint64_t, uint64_t>;

// Narrows a batch that the destination refused down to the record at fault. It outlives the
// session: the batch's events are read again, and this time each is sent alone.
class Refusals {
 public:
  void Suspect(std::vector<EventTag> batch) {
    suspects_ = std::move(batch);
    std::ranges::sort(suspects_);
  }
  bool IsSuspect(EventTag event) const {
    return !suspects_.empty() && std::ranges::binary_search(suspects_, event);
  }

  // This suspect was refused on its own.
  void Convict(EventTag event, const absl::Status& reason) { culprit_ = {event, reason}; }
  // Why the event was refused, given once for each time that it was.
  absl::Status TakeVerdict(EventTag event) {
    if (!culprit_ || culprit_->event != event) return absl::OkStatus();
    return std::exchange(culprit_, std::nullopt)->reason;
  }

 private:
  struct Culprit {
    EventTag event;
    absl::Status reason;
  };

  std::vector<EventTag> suspects_;
  std::optional<Culprit> culprit_;
};

}  // namespace walpost::relay
