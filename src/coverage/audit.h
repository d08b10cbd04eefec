#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "base/worker.h"
#include "command/wiring.h"
#include "coverage/gate.h"
#include "relay/relay.h"

namespace walpost::coverage {

// Watches, for one session of a relay, for rows that the slot does not carry. It connects to
// nothing until the catalog differs from the roster. Its methods are for the relay's thread.
class Audit {
 public:
  struct Verdict {
    bool settled = false;  // No row that was committed by the last look is waiting for a check.
    absl::Status problem;  // What an operator must mend.
  };

  // `wiring` and `wakeup` must outlive it.
  Audit(ConfigProvider provider, const Wiring& wiring, const relay::Relay::Start& start,
        bool keeps_receipts, const Wakeup& wakeup);

  // Takes a look at the server that has its relations.
  void Observe(relay::ServerFacts server) { looks_.Put(std::move(server)); }
  // The stream has announced a relation. If that means that an obstacle has been mended, the rows
  // that waited must go before the stream's.
  void NoteAnnouncement();
  std::optional<relay::Position> Turn(const relay::Progress& progress);
  Verdict verdict() const;

 private:
  bool IsDue(const relay::ServerFacts& server) const;
  void Run(const StopFlag& stop);
  absl::Status Check(const StopFlag& stop);
  void Conclude(Verdict verdict);

  const ConfigProvider provider_;
  const Wiring& wiring_;
  const Wakeup& wakeup_;
  const bool keeps_receipts_;
  const int64_t receipts_since_us_;
  const bool follows_older_walpost_;
  std::optional<Roster> roster_;
  Gate gate_;
  // The stream is held for a round that has yet to begin.
  std::atomic<bool> held_for_next_ = false;
  Wakeup looked_;
  Mailbox<relay::ServerFacts> looks_{looked_};
  mutable std::mutex mutex_;
  Verdict verdict_;
  std::optional<Worker> worker_;
};

}  // namespace walpost::coverage
