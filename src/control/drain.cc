#include "control/drain.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/clock.h"
#include "base/status.h"
#include "base/units.h"
#include "command/backlog.h"
#include "command/delivered.h"
#include "coverage/relations.h"
#include "health/status.h"
#include "polling/unsent.h"
#include "postgres/inspect.h"

namespace walpost::control {
namespace {

constexpr absl::Duration kRound = absl::Seconds(2);

absl::Status CheckCovered(Connections& connections) {
  if (connections.config().source() == Config::POLL) return absl::OkStatus();
  ASSIGN_OR_RETURN(const StreamFacts stream, connections.ReadStream());
  return coverage::CheckCovered(connections, stream);
}

// With no relay to move it, the slot falls behind other tables' WAL though no event is waiting.
bool NothingWaits(Connections& connections, Lsn x) {
  const absl::StatusOr<StreamFacts> stream = connections.ReadStream();
  if (!stream.ok() || !DeliveredUpTo(*stream).ok()) return false;
  bool waits = false;
  const auto note = [&](const postgres::PeekedEvent& /*event*/) {
    waits = true;
    return false;
  };
  return PeekBacklog(connections, *stream, x, kRound, note).ok() && !waits;
}

}  // namespace

absl::StatusOr<report::DrainReport> Drain(Connections& connections, absl::Duration timeout) {
  const absl::Time start = MonotonicNow();
  const auto left = [&] { return start + timeout - MonotonicNow(); };
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  const bool polled = connections.config().source() == Config::POLL;
  // A server without logical replication may refuse the functions of the WAL.
  ASSIGN_OR_RETURN(const Lsn x, polled ? Lsn{} : postgres::CaughtUpPosition(*connection));
  ASSIGN_OR_RETURN(const postgres::Cutoff cutoff,
                   polled ? polling::TakeCutoff(connections) : postgres::Cutoff());
  health::StatusReader reader(connections.config(), connections.wiring(), connections.stop());
  report::Diagnosis::Bottleneck announced = report::Diagnosis::NONE;
  // A halt may be about to heal, as when the topic has just been created or the event skipped.
  absl::Time halted_since = absl::InfiniteFuture();
  while (true) {
    const absl::StatusOr<bool> delivered =
        polled ? polling::AwaitMarked(connections, cutoff, std::min(kRound, left()))
               : AwaitDelivered(connections, x, std::min(kRound, left()));
    // The stream's position says nothing of rows that it does not carry.
    const absl::Status covered = CheckCovered(connections);
    if (delivered.value_or(false) && covered.ok()) break;
    if (!delivered.ok() &&
        (!Outage.Is(delivered.status()) || connection->broken() || connections.stop().raised())) {
      return delivered.status();
    }
    const report::StatusReport status = reader.Read();
    const report::Diagnosis& diagnosis = status.diagnosis();
    const bool is_news = std::exchange(announced, diagnosis.bottleneck()) != diagnosis.bottleneck();
    absl::Status verdict = health::VerdictOf(status);
    if (is_news && !verdict.ok() && covered.ok() && NothingWaits(connections, x)) break;
    const bool needs_operator =
        Undeliverable.Is(verdict) || diagnosis.bottleneck() == report::Diagnosis::UNSTREAMED_ROWS;
    if (verdict.ok()) verdict = covered;
    halted_since = needs_operator ? std::min(halted_since, MonotonicNow()) : absl::InfiniteFuture();
    const bool out_of_time = left() <= absl::ZeroDuration();
    if (needs_operator && (out_of_time || MonotonicNow() - halted_since > 3 * kRound))
      return verdict;
    if (out_of_time) {
      return WithContext(
          verdict.ok()
              ? absl::Status(Failure("the relay is still at work").Hint("Give a longer --timeout."))
              : verdict,
          "not drained after " + HumanDuration(timeout));
    }
    LOG_IF(INFO, is_news && !diagnosis.message().empty()) << "waiting: " << diagnosis.message();
    if (delivered.value_or(false) && !connections.stop().Sleep(absl::Milliseconds(200)))
      return Outage("interrupted");
  }
  report::DrainReport report;
  if (!polled) report.set_drained_to_lsn(x.ToString());
  report.set_waited_seconds(absl::ToDoubleSeconds(MonotonicNow() - start));
  return report;
}

}  // namespace walpost::control
