#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "relay/facts.h"
#include "relay/progress.h"
#include "walpost/report/operations.pb.h"

namespace walpost::health {

report::Diagnosis Diagnose(report::Diagnosis::Bottleneck bottleneck, const absl::Status& cause);
// The same, but a refused login or a missing grant is not blamed on the server.
report::Diagnosis DiagnoseOutage(report::Diagnosis::Bottleneck server, const absl::Status& cause);

// The warning for a server on which a slot may keep any amount of WAL.
absl::Status NoWalCap();

// What a relay is made of, which decides whom a stall is blamed on.
struct Parts {
  const char* destination = "Kafka";
  bool sends_to_kafka = true;
  bool stores_in_postgres = false;
  bool polls = false;
};

// Whether events are getting through, judged from the relay's own progress and from a second look
// at the servers: a relay that hears nothing would otherwise report no lag. Does no I/O, and takes
// monotonic times.
class Health {
 public:
  Health(absl::Time now, const Parts& parts)
      : parts_(parts), stepped_(now), moved_(now), caught_up_(now) {}

  // After each turn of the relay's loop.
  void NoteProgress(const relay::Progress& progress, absl::Time now);
  void NoteServer(const absl::StatusOr<relay::ServerFacts>& server, absl::Time now);
  // What keeps rows from the slot, or from being sent in its stead.
  void NoteCoverage(absl::Status problem) { coverage_ = std::move(problem); }
  // What would keep a standby from taking over, if anything.
  void NoteStandby(report::Diagnosis obstacle) { standby_ = std::move(obstacle); }

  report::RelayStatus Judge(absl::Time now, absl::Time wall) const;
  // False if the loop has stopped turning, which only a restart mends.
  bool Alive(absl::Time now) const;
  const relay::Progress& progress() const { return progress_; }

 private:
  report::Diagnosis FindBottleneck(absl::Time now) const;
  report::Diagnosis FindStall(absl::Time now) const;

  Parts parts_;
  relay::Progress progress_;
  absl::Time stepped_;
  absl::Time moved_;
  // How often the stream has moved on while one event stayed the oldest, and since when that has
  // been too often for one long transaction.
  uint64_t overtakes_ = 0;
  absl::Time overtaken_;

  absl::Status postgres_;
  absl::Status setup_;
  absl::Status coverage_;
  report::Diagnosis standby_ =
      Diagnose(report::Diagnosis::RELAY,
               absl::UnavailableError("the standby is checking that it could take over"));
  std::optional<relay::SlotFacts> slot_;
  Lsn wal_end_;
  // A WAL end that was seen at `unread_seen_` and that the stream has yet to reach.
  Lsn unread_;
  absl::Time unread_seen_;
  absl::Time caught_up_;  // All that was committed before this has been read.
};

}  // namespace walpost::health
