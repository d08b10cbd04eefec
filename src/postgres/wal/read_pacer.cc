#include "postgres/wal/read_pacer.h"

#include <algorithm>
#include <utility>

namespace walpost::postgres {
namespace {

// A transaction that is sent this long after its commit is part of a backlog.
constexpr absl::Duration kBacklogAge = absl::Milliseconds(50);

struct Limits {
  size_t burst_bytes;  // Well under what the link holds, so that the sender does not block.
  absl::Duration longest_pause;
};

Limits LimitsOf(Distance distance) {
  switch (distance) {
    case Distance::kLoopback:
      return {size_t{1024} << 10, absl::Milliseconds(20)};
    case Distance::kNearby:
      return {size_t{384} << 10, absl::Milliseconds(10)};
    case Distance::kDistant:
      return {size_t{64} << 10, absl::Milliseconds(1)};
    case Distance::kUnix:
      break;
  }
  return {size_t{16} << 10, absl::Microseconds(250)};
}

}  // namespace

ReadPacer::ReadPacer(Distance distance)
    : burst_bytes_(LimitsOf(distance).burst_bytes),
      longest_pause_(LimitsOf(distance).longest_pause) {}

void ReadPacer::OnMessage(size_t bytes, absl::Time send_time) {
  // The server's clock may step either way.
  const absl::Duration gap = std::clamp(send_time - std::exchange(last_sent_, send_time),
                                        absl::ZeroDuration(), longest_pause_);
  read_since_pause_ = true;
  sample_bytes_ += bytes;
  sample_time_ += gap;
  sample_longest_gap_ = std::max(sample_longest_gap_, gap);
  if (sample_bytes_ < burst_bytes_ && sample_time_ < 2 * longest_pause_) return;

  // The longest gap may be the sender waiting for us. Counted, it would lengthen the next pause,
  // and that the next gap.
  const double bursts = static_cast<double>(sample_bytes_) / static_cast<double>(burst_bytes_);
  pause_ = std::min((sample_time_ - sample_longest_gap_) / bursts, longest_pause_);
  sample_bytes_ = 0;
  sample_time_ = sample_longest_gap_ = absl::ZeroDuration();
}

absl::Duration ReadPacer::TakePause() {
  const bool flowing = std::exchange(read_since_pause_, false);
  return flowing && last_sent_ - commit_time_ > kBacklogAge ? pause_ : absl::ZeroDuration();
}

}  // namespace walpost::postgres
