#include "base/retry.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/status.h"

namespace walpost {

absl::Duration Backoff::Next(absl::Time now) {
  constexpr absl::Duration kShortest = absl::Milliseconds(50);
  constexpr absl::Duration kCalmSpell = absl::Seconds(30);
  const bool calm = now - std::exchange(last_failure_, now) > kCalmSpell;
  return wait_ = calm ? kShortest : std::min(2 * wait_, longest_);
}

absl::Status Retry(const StopFlag& stop, absl::FunctionRef<absl::Status()> attempt,
                   absl::FunctionRef<bool(const absl::Status&, bool)> outlasts) {
  // An attempt that lasted this long had got somewhere, so even the same failure is news.
  constexpr absl::Duration kLongAttempt = absl::Seconds(30);
  Backoff backoff(absl::Seconds(1));
  for (absl::Status before;;) {
    const absl::Time began = MonotonicNow();
    absl::Status status = attempt();
    const absl::Time now = MonotonicNow();
    const bool is_new = std::exchange(before, status) != status || now - began > kLongAttempt;
    if (status.ok() || stop.raised() || !outlasts(status, is_new) || !stop.Sleep(backoff.Next(now)))
      return status;
  }
}

absl::StatusOr<bool> Await(const StopFlag& stop, absl::Duration timeout,
                           absl::FunctionRef<absl::StatusOr<bool>()> look) {
  for (const absl::Time start = MonotonicNow();;) {
    absl::StatusOr<bool> seen = look();
    const absl::Duration waited = MonotonicNow() - start;
    if (seen.value_or(true) || waited >= timeout) return seen;
    const absl::Duration pause =
        std::min(absl::Milliseconds(5) + waited / 8, absl::Milliseconds(500));
    if (!stop.Sleep(std::min(pause, timeout - waited))) return Outage("interrupted");
  }
}

}  // namespace walpost
