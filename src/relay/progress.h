#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/lsn.h"
#include "relay/position.h"

namespace walpost::relay {

enum class State : uint8_t { kStarting, kStandby, kStreaming, kPaused, kRetrying, kHalted };

const char* StateName(State state);

// Counts of acknowledged events by their delay since commit.
struct LatencyHistogram {
  static constexpr std::array kBoundsSeconds = {
      0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 300.0, 3600.0};

  void Add(absl::Duration latency, uint64_t events);

  std::array<uint64_t, kBoundsSeconds.size() + 1> counts{};  // Not cumulative.
  double sum_seconds = 0;
};

// What the relay is doing, for logs, health and metrics. Cheap to copy.
struct Progress {
  State state = State::kStarting;
  absl::Status problem;      // Why it is retrying, halted or standing by.
  std::string halted_event;  // The id that `skip` takes.

  uint64_t delivered = 0;
  uint64_t skipped = 0;
  uint64_t quarantined = 0;      // Events that are parked now.
  uint64_t parked_in_a_row = 0;  // With no event sent between them.
  uint64_t reconnects = 0;
  LatencyHistogram latency;

  Lsn received;
  Lsn confirmed;
  Position settled_before;  // Every earlier event is delivered, parked or given up.
  uint64_t buffered_bytes = 0;
  // The commit time of the oldest event that has been read but not acknowledged.
  std::optional<absl::Time> oldest_undelivered;
  // How long PostgreSQL has said nothing though asked to, the destination has owed an answer, and
  // the control store alone has owed one.
  absl::Duration server_silence;
  absl::Duration broker_silence;
  absl::Duration store_silence;
  absl::Status receipts;  // Why none are stored, if so.
  uint64_t rows_without_receipt = 0;
};

}  // namespace walpost::relay
