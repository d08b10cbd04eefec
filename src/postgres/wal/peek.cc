#include "postgres/wal/peek.h"

#include <array>

#include "base/clock.h"
#include "base/status.h"
#include "relay/cursor.h"
#include "relay/feedback.h"
#include "relay/overlap.h"

namespace walpost::postgres {

absl::Status PeekEvents(WalSource& source, const PeekOptions& options, const StopFlag& stop,
                        const std::function<bool(const PeekedEvent&)>& visit) {
  using Kind = relay::Item::Kind;
  const relay::Overlap overlap({}, options.after, source.streams_messages());
  relay::Feedback feedback(source, {}, absl::Minutes(10), MonotonicNow());
  relay::Cursor cursor;
  outbox::Record record;
  relay::Item item;
  while (!stop.raised()) {
    const absl::Time now = MonotonicNow();
    if (now >= options.deadline) return Outage("ran out of time while reading the slot");
    RETURN_IF_ERROR(source.Next(item));
    if (item.kind != Kind::kNone) feedback.ResetSilence(now);
    if (item.kind == Kind::kCommit || item.kind == Kind::kKeepalive)
      feedback.Received(item.lsn, item.reply_requested);
    cursor.Advance(item);
    const relay::Position position = cursor.position();
    if (options.watch && !options.watch(item, position)) return absl::OkStatus();
    if (options.until && std::max(feedback.received(), position.commit_lsn) >= *options.until) {
      return absl::OkStatus();
    }
    if (item.kind == Kind::kEvent && !overlap.Contains(position)) {
      const absl::Status fault = source.Map(position, record);
      if (!Undeliverable.Is(fault)) RETURN_IF_ERROR(fault);
      if (!(fault.ok() && record.filtered) &&
          !visit({position, cursor.commit_time(), record, fault}))
        return absl::OkStatus();
    }
    // The temporary slot follows along, so that it retains no WAL.
    if (now >= feedback.deadline()) RETURN_IF_ERROR(feedback.Step(feedback.received(), now));
    if (item.kind == Kind::kNone) {
      source.Wait(true, std::array{stop.fd()}, std::min(feedback.deadline(), options.deadline));
    }
  }
  return options.until ? absl::Status(Outage("interrupted")) : absl::OkStatus();
}

}  // namespace walpost::postgres
