#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/lsn.h"
#include "walpost/checkpoint.pb.h"

namespace walpost::relay {

struct SlotFacts {
  Lsn confirmed;
  Lsn restart;              // WAL is kept from here on.
  int holder_pid = 0;       // The server process that streams from it, if any.
  std::string invalidated;  // Why it can no longer be read; empty if it can.
  bool failover = false;
  // WAL that can still be written before the slot is invalidated, if the server has a cap.
  std::optional<int64_t> safe_wal_bytes;
};

// What PostgreSQL says about the stream at one moment.
struct ServerFacts {
  Origin origin;
  Lsn wal_end;  // Flushed.
  // Where each ancestor of the current timeline ended.
  std::map<uint32_t, Lsn> timeline_ends;
  std::optional<SlotFacts> slot;
  // What is wrong with the set-up, if anything: an unpublished table, a row filter and the like.
  absl::Status setup;
};

// Operators' standing orders.
struct Orders {
  std::optional<PauseOrder> pause;                      // Set while paused.
  std::map<std::string, SkipOrder, std::less<>> skips;  // By event id.
};

// What the checkpoint topic says about one relay.
struct ControlState {
  std::optional<Checkpoint> checkpoint;
  absl::Time checkpoint_time;
  Orders orders;
};

}  // namespace walpost::relay
