#pragma once

#include <cstddef>

#include "absl/time/time.h"

namespace walpost::relay {

struct Options {
  bool exactly_once = false;
  size_t buffer_bytes = size_t{32} << 20;
  absl::Duration shutdown_timeout = absl::Seconds(25);
  // How many keys quarantine may block. With none, an undeliverable event halts the relay.
  size_t max_blocked_keys = 0;
  // Nobody is watching to mend things, so an undeliverable event or a missing grant ends the run.
  bool ends_by_itself = false;
};

}  // namespace walpost::relay
