#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/wakeup.h"

namespace walpost {

// How long to wait after a failure: twice as long each time, and afresh after a calm spell.
class Backoff {
 public:
  explicit Backoff(absl::Duration longest = absl::Seconds(3)) : longest_(longest) {}

  // `now` is monotonic.
  absl::Duration Next(absl::Time now);
  // The next failure counts as the first.
  void Reset() { last_failure_ = absl::InfinitePast(); }

 private:
  const absl::Duration longest_;
  absl::Duration wait_;
  absl::Time last_failure_ = absl::InfinitePast();
};

// Repeats `attempt`, backing off, until it succeeds, `stop` is raised, or `outlasts` gives false
// for its failure. Gives the last attempt's status. `outlasts` is told whether the failure is
// another than the one before, so that it can log each once.
absl::Status Retry(const StopFlag& stop, absl::FunctionRef<absl::Status()> attempt,
                   absl::FunctionRef<bool(const absl::Status& failure, bool is_new)> outlasts);

// Looks, less often as time passes, until `look` gives true or fails. Gives false once `timeout`
// has passed, and an Outage if `stop` is raised.
absl::StatusOr<bool> Await(const StopFlag& stop, absl::Duration timeout,
                           absl::FunctionRef<absl::StatusOr<bool>()> look);

}  // namespace walpost
