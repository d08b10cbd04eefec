#pragma once

#include <cstdint>

#include "absl/time/time.h"
#include "base/lsn.h"

namespace walpost::relay {

// Says when a checkpoint that covers no event is worth storing, so that the slot can follow other
// tables' WAL. Where storing one writes WAL itself, that must not call for the next.
class IdlePace {
 public:
  IdlePace(Lsn start, bool store_writes_wal) : store_writes_wal_(store_writes_wal), seen_(start) {}

  // The stream has come this far.
  void Advance(Lsn position);
  // A checkpoint of any kind is being stored.
  void NoteCheckpoint(absl::Duration since_last);
  // From the last checkpoint to the next; it may be infinite.
  absl::Duration interval() const;

 private:
  const bool store_writes_wal_;
  Lsn seen_;
  uint64_t unrecorded_bytes_ = 0;
  // Written since the server last had the chance to free WAL, and the checkpoints after a lull
  // since.
  uint64_t retained_bytes_ = 0;
  int follow_ups_ = 0;
};

}  // namespace walpost::relay
