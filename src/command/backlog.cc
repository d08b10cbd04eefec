#include "command/backlog.h"

#include "base/clock.h"
#include "base/status.h"
#include "relay/continuity.h"

namespace walpost {

absl::Status PeekBacklog(Connections& connections, const Standing& standing, Lsn until,
                         absl::Duration timeout,
                         const std::function<bool(const postgres::PeekedEvent&)>& visit) {
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections.Mapper());
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   relay::JudgeContinuity(standing.server, standing.control.checkpoint));
  if (standing.server.slot->confirmed >= until) return absl::OkStatus();
  postgres::WalSource source([&] { return connections.config(); }, *mapper, connections.stop(),
                             postgres::WalSource::Slot::kCopy);
  ASSIGN_OR_RETURN(const bool open, source.Open());
  if (!open) return Failure("the slot has just been dropped or invalidated");
  return postgres::PeekEvents(
      source,
      {.after = checkpoint.last_delivered(), .until = until, .deadline = MonotonicNow() + timeout},
      connections.stop(), visit);
}

}  // namespace walpost
