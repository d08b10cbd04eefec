#pragma once

#include "command/connections.h"

// How far the stream has come. That says nothing of a row, which may never have been in the stream:
// only its receipt does.
namespace walpost {

// The stream has dealt with all that commits before this; zero before the first checkpoint. Fails
// if continuity is broken, or if the set-up keeps an outbox's rows out of the stream. Pure.
absl::StatusOr<Lsn> DeliveredUpTo(const StreamFacts& stream);

// Looks once. `x` must have been read through the same connections.
absl::StatusOr<bool> IsDelivered(Connections& connections, Lsn x);

// Looks until `x` is delivered, outlasting the control store's outages. Gives false once `timeout`
// has passed.
absl::StatusOr<bool> AwaitDelivered(Connections& connections, Lsn x, absl::Duration timeout);

}  // namespace walpost
