#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "command/connections.h"
#include "format/column.h"

// A `created` column without a zone holds whatever its writers' clocks read.
namespace walpost {

// Readings of such a clock are written here as the same reading in UTC.
struct ZoneEvidence {
  struct Candidate {
    std::string name;
    absl::Time newest;  // The instant of the newest row, if the column is in this zone.
    bool is_utc = false;
  };

  std::vector<Candidate> candidates;  // UTC, and those that the server gives writers.
  absl::Time newest;
  absl::Time now;
  std::optional<absl::Time> last_commit;  // Of the last event that was delivered.
};

// The zone that the evidence establishes, if it does. Pure.
std::optional<std::string> JudgeZone(const ZoneEvidence& evidence);

// What the column read at `time`. Fails, and asks for outbox.created_zone, if its zone is in doubt.
absl::StatusOr<absl::Time> ReadingAt(Connections& connections, const postgres::OutboxTable& table,
                                     const format::Column& created, absl::Time time);

}  // namespace walpost
