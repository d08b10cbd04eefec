#include "command/delivered.h"

#include <algorithm>

#include "base/clock.h"
#include "base/status.h"
#include "relay/continuity.h"

namespace walpost {

absl::StatusOr<Lsn> DeliveredUpTo(const StreamFacts& stream) {
  // This also finds a slot that is ahead of the checkpoint.
  RETURN_IF_ERROR(relay::JudgeContinuity(stream.server, stream.control.checkpoint).status());
  RETURN_IF_ERROR(stream.server.setup);
  return stream.control.checkpoint ? stream.server.slot->confirmed : Lsn{};
}

absl::StatusOr<bool> IsDelivered(Connections& connections, Lsn x) {
  ASSIGN_OR_RETURN(const StreamFacts stream, connections.ReadStream());
  ASSIGN_OR_RETURN(const Lsn delivered, DeliveredUpTo(stream));
  return x <= delivered;
}

absl::StatusOr<bool> AwaitDelivered(Connections& connections, Lsn x, absl::Duration timeout) {
  ASSIGN_OR_RETURN(const postgres::Connection* const connection, connections.Postgres());
  const absl::Time start = MonotonicNow();
  while (true) {
    absl::StatusOr<bool> delivered = IsDelivered(connections, x);
    const absl::Duration waited = MonotonicNow() - start;
    // A new connection might reach another server, on which `x` means something else.
    const bool may_heal =
        delivered.ok() || (Outage.Is(delivered.status()) && !connection->broken());
    if (delivered.value_or(false) || !may_heal || waited >= timeout) return delivered;
    const absl::Duration pause =
        std::clamp(waited / 10, absl::Milliseconds(20), absl::Milliseconds(500));
    if (!connections.stop().Sleep(std::min(pause, timeout - waited))) return Outage("interrupted");
  }
}

}  // namespace walpost
