#include "command/delivered.h"

#include "base/clock.h"
#include "base/retry.h"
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
  absl::StatusOr<bool> delivered;
  ASSIGN_OR_RETURN(relay::ControlStore* const store, connections.Store());
  absl::Time ask_again = absl::InfinitePast();
  const auto settled = [&] {
    delivered = IsDelivered(connections, x);
    // A relay that has started since has not heard it.
    if (!delivered.value_or(true) && MonotonicNow() >= ask_again) {
      store->Hurry(x).IgnoreError();
      ask_again = MonotonicNow() + absl::Seconds(1);
    }
    // A new connection might reach another server, on which `x` means something else.
    return delivered.value_or(!Outage.Is(delivered.status()) || connection->broken());
  };
  RETURN_IF_ERROR(Await(connections.stop(), timeout, settled).status());
  return delivered;
}

}  // namespace walpost
