#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/time/time.h"

namespace walpost::postgres {

// What lies between us and the walsender, which decides how much it can send while we do not read.
enum class Distance : uint8_t {
  kLoopback,  // TCP with 64 kB segments, for which the kernel gives the sender megabytes of buffer.
  kNearby,    // TCP with Ethernet's segments and next to no delay, such as a container bridge.
  kDistant,   // Any other TCP. Its window must stay open.
  kUnix,      // Holds a few hundred messages, whatever their size.
};

// Decides how long to leave the socket alone after it runs dry in a backlog.
//
// A walsender makes one send() a message. While our window is open each becomes a packet, which on
// one machine doubles the sender's cost; once it is shut, the kernel merges them. Reading in bursts
// keeps it shut most of the time, and gives Kafka large batches without a linger. A live stream is
// never paused.
//
// Does no I/O, and uses only the server's timestamps, so the two clocks need not agree.
class ReadPacer {
 public:
  explicit ReadPacer(Distance distance);

  // The messages that follow belong to a transaction committed at this time.
  void OnBegin(absl::Time commit_time) { commit_time_ = commit_time; }
  // For each message of a transaction, its Begin included.
  void OnMessage(size_t bytes, absl::Time send_time);

  // To be called when the socket has run dry. Zero means: wait for it to be readable.
  absl::Duration TakePause();

 private:
  size_t burst_bytes_;
  absl::Duration longest_pause_;

  absl::Time commit_time_ = absl::InfiniteFuture();
  absl::Time last_sent_ = absl::InfinitePast();
  bool read_since_pause_ = false;
  absl::Duration pause_;  // How long the sender takes over a burst.

  // The stretch of the stream that the next `pause_` is measured on.
  size_t sample_bytes_ = 0;
  absl::Duration sample_time_;
  absl::Duration sample_longest_gap_;
};

}  // namespace walpost::postgres
