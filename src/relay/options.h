#pragma once

#include <cstddef>

#include "absl/time/time.h"

namespace walpost::relay {

struct Options {
  bool exactly_once = false;
  size_t buffer_bytes = size_t{32} << 20;
  absl::Duration shutdown_timeout = absl::Seconds(25);
  // Nobody is watching to mend things, so an undeliverable event or a missing grant ends the run.
  bool ends_by_itself = false;
};

}  // namespace walpost::relay
