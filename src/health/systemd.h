#pragma once

#include "absl/time/time.h"

namespace walpost::health {

// Tells systemd that the relay has started and that its loop still turns. Does nothing when run by
// anything else, or if built without libsystemd.
class SystemdWatchdog {
 public:
  // At each turn of the loop.
  void Feed(absl::Time now, const char* state);

 private:
  absl::Time fed_ = absl::InfinitePast();
};

}  // namespace walpost::health
