#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "relay/position.h"
#include "walpost/checkpoint.pb.h"

namespace walpost::relay {

// Operators' orders.
struct Orders {
  struct Skip {
    SkipOrder order;
    absl::Time given;
  };

  // The order that covers this event of the stream, or this row of a table; else null.
  const SkipOrder* SkipInStream(std::string_view table, std::string_view id, Position position,
                                absl::Time commit_time) const;
  const SkipOrder* SkipInTable(std::string_view table, std::string_view id,
                               uint32_t row_version) const;

  std::optional<PauseOrder> pause;                      // Set while paused.
  std::multimap<std::string, Skip, std::less<>> skips;  // By event id.
  std::map<uint32_t, TableOrder> decisions;             // By OID.
};

// What the control store says about one relay.
struct ControlState {
  // Whether every event that the checkpoint has passed since its receipts_since_us has a receipt.
  bool keeps_receipts() const { return checkpoint && checkpoint->receipts_generation() != 0; }
  // Null unless its OIDs are those of this database.
  const Roster* RosterOf(const Origin& origin) const;
  // Finders look at overlapping sets of rows, so this is the most that any has found.
  uint64_t rows_without_receipt() const;

  std::optional<Checkpoint> checkpoint;
  absl::Time checkpoint_time;
  Orders orders;
  std::optional<Roster> roster;
  std::map<std::string, uint64_t> shortfalls;  // By finder.
  Pruned pruned;
  Lsn awaited;  // The last position that a command has asked to see confirmed.
};

}  // namespace walpost::relay
