#pragma once

#include "command/connections.h"

namespace walpost::receipts {

// How the stream stood just after a snapshot was taken, which is what its rows are judged against.
struct Vantage {
  static absl::StatusOr<Vantage> Take(Connections& connections);

  // Waits up to `patience` for a streaming relay to pass `end`.
  absl::Status Await(Connections& connections, absl::Duration patience);

  bool polled = false;
  StreamFacts stream;
  Lsn end;  // Every row of the snapshot was committed before this.
  // Nothing of the snapshot is on its way: the slot has passed it, or can no longer be streamed.
  bool passed = false;
  absl::Status doubt;  // What is wrong with continuity or the set-up, if anything.
  // A row that was created from then on, and sent, has a receipt.
  absl::Time receipts_begin = absl::InfiniteFuture();
};

// When the receipts begin, given since when the store has kept them. Pure.
absl::Time ReceiptsBegin(const StreamFacts& stream, absl::Time kept_since);

// Whether receipts that were written for this outbox may no longer match its rows.
bool IsReshaped(const Roster::Outbox& known, const relay::RelationFacts& outbox);

// Whether the server still has the events that the checkpoint knows to be parked. The checkpoint
// must be read first.
absl::Status CheckQuarantineKept(Connections& connections, const relay::ControlState& control);

// Whether all that is wrong is that the slot has been moved forward, so that it still streams
// everything after the gap.
bool OnlySlotMoved(const StreamFacts& stream);

}  // namespace walpost::receipts
