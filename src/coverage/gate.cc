#include "coverage/gate.h"

#include <algorithm>

#include "base/clock.h"

namespace walpost::coverage {
namespace {

constexpr absl::Duration kLongestHold = absl::Seconds(10);
constexpr absl::Duration kLookInterval = absl::Milliseconds(2);

}  // namespace

std::optional<relay::Position> Gate::Turn(const relay::Progress& progress) {
  const std::scoped_lock lock(mutex_);
  ++turns_;
  settled_before_ = progress.settled_before;
  stuck_ = progress.state == relay::State::kHalted || progress.state == relay::State::kPaused;
  if (deadline_ == absl::InfinitePast() || MonotonicNow() >= deadline_) return std::nullopt;
  return barrier_;
}

void Gate::Close() {
  const std::scoped_lock lock(mutex_);
  barrier_ = {};
  deadline_ = MonotonicNow() + kLongestHold;
}

void Gate::Hold() {
  const std::scoped_lock lock(mutex_);
  if (deadline_ == absl::InfinitePast()) deadline_ = MonotonicNow() + kLongestHold;
}

void Gate::Open() {
  const std::scoped_lock lock(mutex_);
  deadline_ = absl::InfinitePast();
  relay_.Notify();
}

absl::Time Gate::deadline() const {
  const std::scoped_lock lock(mutex_);
  return deadline_;
}

void Gate::AwaitTurn(const StopFlag& stop) const {
  const auto turns = [&] {
    const std::scoped_lock lock(mutex_);
    return turns_;
  };
  const uint64_t before = turns();
  do relay_.Notify();
  while (stop.Sleep(kLookInterval) && turns() == before);
}

bool Gate::AdvanceTo(relay::Position position, const StopFlag& stop) {
  {
    const std::scoped_lock lock(mutex_);
    barrier_ = std::max(barrier_, position);
  }
  relay_.Notify();
  do {
    const std::scoped_lock lock(mutex_);
    if (settled_before_ >= position || stuck_) return settled_before_ >= position;
  } while (stop.Sleep(kLookInterval));
  return false;
}

}  // namespace walpost::coverage
