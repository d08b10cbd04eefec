#pragma once

#include <mutex>
#include <optional>

#include "base/wakeup.h"
#include "relay/progress.h"

namespace walpost::coverage {

// Lets a side thread hold the stream back, so that rows from the table keep their place among its
// events. A hold lapses by itself, since late rows do less harm than a stream that stands still.
class Gate {
 public:
  // `relay` wakes the relay's thread, and must outlive this.
  explicit Gate(const Wakeup& relay) : relay_(relay) {}

  // For the relay's thread, at each turn: gives the position from which it must not send.
  std::optional<relay::Position> Turn(const relay::Progress& progress);

  // Stops the stream where it is.
  void Close();
  // Stops it at the last position that it was allowed to reach, if it is not held already.
  void Hold();
  void Open();
  // When the hold lapses, on the monotonic clock. In the past if there is none.
  absl::Time deadline() const;
  // Waits until the relay's thread has heard of the hold.
  void AwaitTurn(const StopFlag& stop) const;
  // Lets the stream go on up to `position`, and waits until it has dealt with all before that.
  // Gives false if the relay halts or is paused first.
  bool AdvanceTo(relay::Position position, const StopFlag& stop);

 private:
  const Wakeup& relay_;
  mutable std::mutex mutex_;
  relay::Position barrier_;
  absl::Time deadline_ = absl::InfinitePast();
  uint64_t turns_ = 0;
  relay::Position settled_before_;
  bool stuck_ = false;
};

}  // namespace walpost::coverage
