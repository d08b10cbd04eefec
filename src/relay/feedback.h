#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/lsn.h"

namespace walpost::relay {

class Source;

// Keeps the replication connection alive, tells the server what is confirmed, and notices a server
// that has vanished.
class Feedback {
 public:
  // `patience` is how long the server may stay silent though asked to reply.
  Feedback(Source& source, Lsn start, absl::Duration patience, absl::Time now);

  void Received(Lsn position, bool reply_requested);
  // The server spoke, or we were not listening.
  void ResetSilence(absl::Time now) { heard_ = now; }

  // Sends a report if one is due. Must be called even while the stream is not being read.
  absl::Status Step(Lsn confirmable, absl::Time now);
  absl::Time deadline() const;

  Lsn received() const { return received_; }
  Lsn confirmed() const { return confirmed_; }
  absl::Duration silence(absl::Time now) const;
  bool out_of_patience(absl::Time now) const { return silence(now) > patience_; }

 private:
  Source& source_;
  const absl::Duration interval_;
  const absl::Duration patience_;
  Lsn received_;
  Lsn confirmed_;
  bool reply_owed_ = false;
  absl::Time reported_;
  absl::Time heard_;
};

}  // namespace walpost::relay
