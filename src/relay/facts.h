#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/lsn.h"
#include "relay/control_state.h"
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

// An outbox table, or one of its descendants.
struct RelationFacts {
  // Why the slot does not carry its rows.
  enum class Obstacle : uint8_t { kNone, kUnpublished, kUnlogged, kForeign };

  uint32_t oid = 0;
  std::string schema;
  std::string name;
  uint32_t outbox_oid = 0;
  uint32_t filenode = 0;
  // Changes with each catalog entry whose change could have kept inserts from the slot.
  uint64_t stamp = 0;
  uint64_t columns = 0;  // Of an outbox: changes with the columns that receipts are made of.
  Obstacle obstacle = Obstacle::kNone;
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
  bool any_parked = false;  // Only a polled table tells; for a slot, the checkpoint does.
  // These two cost more, and only some looks fill them in. An outbox comes before its descendants.
  std::vector<RelationFacts> relations;
  std::optional<uint64_t> deleted_rows;  // By the server's statistics.
};

}  // namespace walpost::relay
