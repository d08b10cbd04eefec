#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/lsn.h"
#include "outbox/record.h"

namespace walpost::relay {

struct PolledRow {
  outbox::Record record;
  absl::Status fault;   // Why it cannot be sent, if it cannot.
  std::string address;  // Names this version of this row.
  std::string name;     // Names the row while it is parked.
  uint32_t version = 0;
  absl::Time created = absl::InfiniteFuture();
};

// An outbox whose unsent rows are those without a mark. Pollers share its keys out among them, and
// one that has lost a key can neither read nor mark its rows. Only Open may block. After an error
// the caller closes it, and may open it again; nothing from before a Close is reported after it.
class PolledTable {
 public:
  struct Opened {
    std::vector<std::string> tables;
    Lsn last_parked;  // Zero if the quarantine is empty.
  };
  struct Request {
    bool paused = false;               // Read nothing, but keep the keys.
    bool again = false;                // Read from the same table as last time, and at once.
    std::vector<std::string> skipped;  // Addresses to leave out.
  };
  // Rows, and the memory that their records view.
  struct Lot {
    std::vector<PolledRow> rows;
    std::shared_ptr<const void> bytes;
  };
  struct News {
    std::deque<Lot> lots;
    bool read_ended = false;
    bool standing_by = false;  // Other pollers had all of the keys at the last read.
    bool marked = false;
    absl::Status failure;
  };

  virtual ~PolledTable() = default;

  // With quarantine one poller serves all keys, and the others get InUse.
  virtual absl::StatusOr<Opened> Open() = 0;
  // Reads a batch of rows that are neither marked nor parked, in order. If there are none, it ends
  // after a short wait. Keys may change hands now, so no row may be on its way.
  virtual void Read(Request request) = 0;
  // Marks rows of the last batch. One call at a time.
  virtual void Mark(std::vector<std::string> addresses) = 0;
  // Adds to `news`.
  virtual void Poll(News& news) = 0;
  virtual void Close() = 0;
};

}  // namespace walpost::relay
