#pragma once

#include "absl/time/time.h"

namespace walpost {

class Clock {
 public:
  virtual ~Clock() = default;
  // For deadlines. It never jumps, and its zero means nothing.
  virtual absl::Time Now() const = 0;
  // For comparing with other machines' timestamps.
  virtual absl::Time WallNow() const = 0;
};

const Clock& SystemClock();

inline absl::Time MonotonicNow() { return SystemClock().Now(); }

}  // namespace walpost
