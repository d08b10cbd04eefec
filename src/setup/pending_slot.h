#pragma once

#include <cstdint>
#include <string>

#include "command/connections.h"
#include "postgres/wal/replication.h"

namespace walpost::setup {

// A temporary slot, with a snapshot of exactly the rows that it will not stream.
class PendingSlot {
 public:
  // `replaces` says that a slot of the configured name will be dropped before Keep, unread.
  static absl::StatusOr<PendingSlot> Create(Connections& connections, bool replaces = false);

  postgres::Connection& snapshot() { return snapshot_; }
  Lsn start() const { return slot_.start; }
  // Makes it the configured slot.
  absl::Status Keep(Connections& connections) const;

 private:
  PendingSlot(postgres::Replication replication, postgres::Replication::NewSlot slot,
              postgres::Connection snapshot)
      : replication_(std::move(replication)),
        slot_(std::move(slot)),
        snapshot_(std::move(snapshot)) {}

  postgres::Replication replication_;
  postgres::Replication::NewSlot slot_;
  postgres::Connection snapshot_;
};

// Fails unless the server has room for this many more slots.
absl::Status CheckFreeSlots(Connections& connections, int needed);

}  // namespace walpost::setup
