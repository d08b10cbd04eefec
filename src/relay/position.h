#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "base/lsn.h"

namespace walpost::relay {

// An event's place in commit order. A row's own LSN will not do: rows arrive out of that order, and
// a COPY gives many the same one.
struct Position {
  Lsn commit_lsn;
  uint64_t ordinal = 0;  // Counts the transaction's published changes, from 1.

  auto operator<=>(const Position&) const = default;
  std::string ToString() const { return commit_lsn.ToString() + ":" + std::to_string(ordinal); }
};

// Names a record while it is in flight to Kafka.
using Ticket = uint64_t;

}  // namespace walpost::relay
