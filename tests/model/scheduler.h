#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <utility>

#include "base/clock.h"

// Models of all that surrounds the relay, on a clock of their own.
namespace walpost::model {

using Action = std::function<void()>;

// Time and chance. One seed gives one run, on any machine.
class Scheduler final : public Clock {
 public:
  explicit Scheduler(uint64_t seed) : random_(seed) {}

  absl::Time Now() const override { return now_; }
  absl::Time WallNow() const override { return now_; }
  absl::Duration elapsed() const { return now_ - absl::UnixEpoch(); }

  void After(absl::Duration delay, Action action) {
    agenda_.emplace(absl::ToUnixMicros(now_ + delay), std::move(action));
  }
  // Runs the next action. False if there is none up to `limit`, which is then the time.
  bool Advance(absl::Time limit) {
    if (agenda_.empty() || agenda_.begin()->first > absl::ToUnixMicros(limit)) {
      now_ = limit;
      return false;
    }
    const auto next = agenda_.extract(agenda_.begin());
    now_ = absl::FromUnixMicros(next.key());
    next.mapped()();
    return true;
  }

  // The standard distributions differ between libraries.
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  bool OneIn(uint64_t odds) { return odds != 0 && Below(odds) == 0; }
  absl::Duration UpTo(absl::Duration most) {
    return absl::Microseconds(1 + Below(absl::ToInt64Microseconds(most)));
  }
  // How long a message takes.
  absl::Duration Latency() { return UpTo(OneIn(20) ? 20 * usual_latency : usual_latency); }

  absl::Duration usual_latency = absl::Milliseconds(2);

 private:
  std::mt19937_64 random_;
  absl::Time now_ = absl::UnixEpoch();
  std::multimap<int64_t, Action> agenda_;
};

// A relay's process, as the models see it.
struct Host {
  Action wake;
  absl::Time frozen_until = absl::InfinitePast();
};

}  // namespace walpost::model
