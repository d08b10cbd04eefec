#pragma once

#include <functional>
#include <optional>

#include "absl/status/status.h"
#include "postgres/wal/wal_source.h"
#include "relay/position.h"

namespace walpost::postgres {

struct PeekedEvent {
  relay::Position position;
  absl::Time commit_time;
  const outbox::Record& record;
  const absl::Status& fault;  // Why it cannot be sent, if it cannot.
};

struct PeekOptions {
  // Events up to and including this are passed over.
  LastDelivered after;
  // Without this, it goes on until `visit` or the stop flag ends it.
  std::optional<Lsn> until;
  // Monotonic; reaching it is an Outage.
  absl::Time deadline = absl::InfiniteFuture();
  // If set, sees every item of the stream first, and ends the peek by giving false.
  std::function<bool(const relay::Item&, relay::Position)> watch;
};

// Shows the events of an open source on a temporary slot to `visit`, until that gives false.
absl::Status PeekEvents(WalSource& source, const PeekOptions& options, const StopFlag& stop,
                        const std::function<bool(const PeekedEvent&)>& visit);

}  // namespace walpost::postgres
