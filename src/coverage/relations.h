#pragma once

#include <vector>

#include "command/selection.h"
#include "coverage/roster.h"

// What is asked of, and done to, the relations that make up an outbox.
namespace walpost::coverage {

absl::Status StoreRoster(Connections& connections, const Roster& roster);

// Adds to the publication those descendants that it lacks, as far as the role may and it does no
// harm. Gives whether it added any.
absl::StatusOr<bool> PublishDescendants(Connections& connections, const relay::ServerFacts& server);

// Waits for the transactions that are writing to these now, whose earlier inserts the slot may not
// carry. Gives whether they have ended.
absl::StatusOr<bool> AwaitWriters(Connections& connections, const std::vector<Unchecked>& relations,
                                  absl::Duration patience);

// Those that have any row, committed or not, or ever had since their last vacuum.
absl::StatusOr<std::vector<Unchecked>> WithoutEmpty(Connections& connections,
                                                    const std::vector<Unchecked>& relations);

// The rows of those with this duty.
absl::StatusOr<std::vector<Selection>> SelectRelations(Connections& connections,
                                                       const relay::ServerFacts& server,
                                                       const std::vector<Unchecked>& relations,
                                                       Roster::Duty duty);

// Fails unless the slot carries every part of the outbox, and all that it may not have carried has
// been checked.
absl::Status CheckCovered(Connections& connections, const StreamFacts& stream);

}  // namespace walpost::coverage
