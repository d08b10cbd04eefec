#pragma once

#include "command/connections.h"

// The one rule for knowing that a row was delivered. Take a snapshot, then X =
// postgres::CaughtUpPosition. Every row of that snapshot has been delivered, unless it is parked or
// was skipped, once X <= slot <= checkpoint with continuity intact.
namespace walpost {

// Every X up to this is delivered; zero before the first checkpoint. Fails if continuity is broken,
// or if the set-up keeps an outbox's rows out of the stream. Pure.
absl::StatusOr<Lsn> DeliveredUpTo(const Standing& standing);

// Looks once. `x` must have been read through the same connections.
absl::StatusOr<bool> IsDelivered(Connections& connections, Lsn x);

// Looks until `x` is delivered, outlasting Kafka's outages. Gives false once `timeout` has passed.
absl::StatusOr<bool> AwaitDelivered(Connections& connections, Lsn x, absl::Duration timeout);

}  // namespace walpost
