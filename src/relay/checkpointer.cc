#include "relay/checkpointer.h"

#include <algorithm>
#include <utility>

#include "relay/overlap.h"

namespace walpost::relay {
namespace {

Position Covered(const Checkpoint& checkpoint, bool streams_messages) {
  return std::max(Position{Lsn{checkpoint.position()}, 0},
                  EndOfDelivered(checkpoint.last_delivered(), streams_messages));
}

}  // namespace

Checkpointer::Checkpointer(Checkpoint start, const AckLedger& ledger, bool streams_messages,
                           bool store_writes_wal)
    : ledger_(ledger),
      streams_messages_(streams_messages),
      pace_(ledger.confirmable(), store_writes_wal),
      next_(std::move(start)),
      confirmable_(ledger.confirmable()),
      covered_(Covered(next_, streams_messages)) {}

absl::Time Checkpointer::Due(absl::Duration interval) const {
  if (storing()) return absl::InfiniteFuture();
  if (amended_) return absl::InfinitePast();
  const std::optional<AckLedger::Event>& last = ledger_.last_delivered();
  if (last && last->position != started_event_) return started_ + interval;
  if (ledger_.confirmable() == confirmable_) return absl::InfiniteFuture();
  // The last checkpoint may have come between a transaction's events and its commit.
  const bool ends_transaction = last && confirmable_ <= last->position.commit_lsn;
  return started_ +
         (interval == absl::ZeroDuration() || ends_transaction ? interval : pace_.interval());
}

const Checkpoint& Checkpointer::Start(absl::Time now) {
  amended_ = false;
  pace_.NoteCheckpoint(now - std::exchange(started_, now));
  storing_ = ledger_.confirmable();
  // A slot that moved back may come forward again, as a standby's synced copy after a failover.
  next_.set_position(std::max(next_.position(), storing_->value));
  if (const std::optional<AckLedger::Event>& event = ledger_.last_delivered()) {
    started_event_ = event->position;
    LastDelivered& last = *next_.mutable_last_delivered();
    last.Clear();
    last.set_commit_lsn(event->position.commit_lsn.value);
    last.set_commit_time_us(absl::ToUnixMicros(event->commit_time));
    if (!event->ends_transaction) {
      last.set_changes(event->position.ordinal);
      last.set_counts_messages(streams_messages_);
    }
  }
  return next_;
}

void Checkpointer::Stored() {
  sealed_at_ = absl::InfiniteFuture();
  confirmable_ = *std::exchange(storing_, std::nullopt);
  covered_ = Covered(next_, streams_messages_);
}

}  // namespace walpost::relay
