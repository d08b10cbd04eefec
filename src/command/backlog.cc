#include "command/backlog.h"

#include "base/clock.h"
#include "base/status.h"
#include "relay/continuity.h"

namespace walpost {

absl::Status PeekSlot(Connections& connections, const StreamFacts& stream,
                      const postgres::PeekOptions& options, const VisitEvent& visit) {
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections.Mapper());
  Config config = connections.config();
  // The slot's changes were published under the name that the checkpoint knows.
  const std::optional<Checkpoint>& stored = stream.control.checkpoint;
  if (stored && !stored->retired() &&
      stored->origin().publication_oid() != stream.server.origin.publication_oid()) {
    config.mutable_postgres()->set_publication(stored->origin().publication());
  }
  postgres::WalSource source([&] { return config; }, *mapper, connections.stop(),
                             postgres::WalSource::Slot::kCopy);
  ASSIGN_OR_RETURN(const bool open, source.Open());
  if (!open) return Failure("the slot has just been dropped or invalidated");
  source.Recall(stream.control);
  return postgres::PeekEvents(source, options, connections.stop(), visit);
}

absl::Status PeekBacklog(Connections& connections, const StreamFacts& stream, Lsn until,
                         absl::Duration timeout, const VisitEvent& visit) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   relay::JudgeContinuity(stream.server, stream.control.checkpoint));
  if (stream.server.slot->confirmed >= until) return absl::OkStatus();
  return PeekSlot(
      connections, stream,
      {.after = checkpoint.last_delivered(), .until = until, .deadline = MonotonicNow() + timeout},
      visit);
}

}  // namespace walpost
