#pragma once

#include <cstdint>
#include <string>

#include "command/connections.h"
#include "postgres/wal/replication.h"

namespace walpost::kafka {
class Sender;
}

namespace walpost::setup {

// A temporary slot, with a snapshot of exactly the rows that it will not stream.
class PendingSlot {
 public:
  // `replaces` says that a slot of the configured name will be dropped before Keep.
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

// Sends a scanned row. If the row is at fault, everything before it is delivered first.
absl::Status SendRow(kafka::Sender& sender, const outbox::Record& record,
                     const absl::Status& fault);

// Whether the table holds a row that is not marked as sent by `marker`, which may be empty.
absl::StatusOr<bool> HasUnsentRows(postgres::Connection& connection,
                                   const postgres::OutboxTable& table, const std::string& marker);

// Creates the slot, and first sends every unsent row that it will not stream. The slot gets its
// name only once Kafka has them all, so an interrupted run leaves nothing that looks finished.
// Gives the number of rows sent.
absl::StatusOr<uint64_t> CreateSlotWithBackfill(Connections& connections,
                                                const std::string& marker);

// Creates the slot, and leaves older rows alone.
absl::Status CreateSlotAlone(Connections& connections);

}  // namespace walpost::setup
