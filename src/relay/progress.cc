#include "relay/progress.h"

#include <algorithm>

namespace walpost::relay {

const char* StateName(State state) {
  static constexpr std::array kNames = {"starting", "standby",  "streaming",
                                        "paused",   "retrying", "halted"};
  return kNames.at(static_cast<size_t>(state));
}

void LatencyHistogram::Add(absl::Duration latency, uint64_t events) {
  const double seconds = std::max(0.0, absl::ToDoubleSeconds(latency));
  counts[std::ranges::lower_bound(kBoundsSeconds, seconds) - kBoundsSeconds.begin()] += events;
  sum_seconds += seconds * static_cast<double>(events);
}

}  // namespace walpost::relay
