#pragma once

#include <optional>
#include <vector>

#include "command/selection.h"
#include "history/recover.h"
#include "receipts/event_set.h"

namespace walpost::history {

// A break in continuity, as recover has found it.
struct Gap {
  StreamFacts stream;           // Before anything was changed. It has a checkpoint.
  bool from_elsewhere = false;  // Another server, or another stream, wrote that.
  bool keeps_slot = false;
  Lsn resume_at;  // The relay will stream everything from here on.
};

enum class GapVerdict : uint8_t { kNotOfGap, kDue, kInDoubt };

// Whether recover must send this event. `last_delivery` is the commit time of the last event before
// the gap, if there was one. Pure.
GapVerdict JudgeGapEvent(const receipts::Event& event, std::optional<absl::Time> last_delivery,
                         bool sends_unproven);

// Sends, in order, the events from before `resume_at` that have no receipt: those that the old slot
// still holds, and the rows of the snapshot. It first fails, unless forced, if rows of the gap may
// have been deleted.
absl::Status FillGap(Connections& connections, postgres::Connection& snapshot,
                     const std::vector<Selection>& selections, const Gap& gap,
                     const RecoverOptions& options, report::RecoverReport& report);

// Whether this error says that the slot cannot be decoded past some point.
bool IsUndecodable(const absl::Status& status);

}  // namespace walpost::history
