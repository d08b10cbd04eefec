#pragma once

#include <string>

#include "history/gap.h"

namespace walpost::history {

// Whether rows of a gap may have been deleted. Nothing records what the gap held, so this goes by
// what the server has counted since the checkpoint. Both parts are sentences, or empty.
struct Deletions {
  std::string signs;       // That some were.
  std::string blind_spot;  // Why there may be no sign of it.
};

// Call it after the snapshot is taken. `retains_rows` says that delivered rows are in that.
absl::StatusOr<Deletions> FindDeletions(Connections& connections, const Gap& gap,
                                        bool retains_rows);

// What one look at the server shows. `counted_throughout` says that its statistics have been kept
// since the checkpoint. Pure.
Deletions JudgeDeletions(const Gap& gap, const relay::ServerFacts& server, bool counted_throughout,
                         bool retains_rows);

}  // namespace walpost::history
