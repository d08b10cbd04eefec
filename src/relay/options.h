#pragma once

#include <cstddef>

#include "absl/time/time.h"

namespace walpost::relay {

struct Options {
  const char* destination = "the destination";  // As messages call it.
  bool exactly_once = false;
  size_t buffer_bytes = size_t{32} << 20;
  absl::Duration shutdown_timeout = absl::Seconds(25);
  // How many keys quarantine may block. With none, an undeliverable event halts the relay.
  size_t max_blocked_keys = 0;
  // Whether it starts on a slot or table that init has not set up for its destination.
  bool adopts_slot = true;
  // The control store writes WAL, which the slot must not follow for ever.
  bool store_writes_wal = false;
  // Nobody is watching to mend things, so an undeliverable event or a missing grant ends the run.
  bool ends_by_itself = false;
};

}  // namespace walpost::relay
