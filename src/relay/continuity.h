#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "relay/facts.h"

// The rules that decide whether the slot still continues what Kafka has. Pure.
namespace walpost::relay {

// The checkpoint to carry on from, brought up to date with the server. The error is a
// ContinuityError if events may have been skipped, and a ConfigError if nothing is set up.
//
// Whoever does not hold the slot must read it before the checkpoint, since a live relay moves the
// checkpoint first.
absl::StatusOr<Checkpoint> JudgeContinuity(const ServerFacts& server,
                                           const std::optional<Checkpoint>& stored);

// The part of that judgement which cannot change while the slot is held.
absl::StatusOr<Checkpoint> JudgeHistory(const ServerFacts& server,
                                        const std::optional<Checkpoint>& stored);

// The part which can change while streaming. Tables that are new to the
// publication are added to `known`.
absl::Status JudgePublication(const Origin& current, Origin& known);

// Holds the checkpoint's mark of the last parking against the server's.
absl::Status JudgeQuarantine(Lsn expected, Lsn found);

// A checkpoint at the slot's present position, for whoever has just made or moved the slot.
Checkpoint CheckpointAtSlot(const ServerFacts& server);

// The error for a slot that has no checkpoint, and may not be adopted.
absl::Status SlotIsAnothers(const Origin& origin);

// The error for a server on which the last delivered transaction never happened.
absl::Status HistoryReplaced(const LastDelivered& last);

}  // namespace walpost::relay
