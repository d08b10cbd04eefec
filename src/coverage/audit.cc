#include "coverage/audit.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/clock.h"
#include "base/retry.h"
#include "base/status.h"
#include "coverage/check.h"
#include "coverage/roster.h"

namespace walpost::coverage {
namespace {

// While a problem stands, looking again gets one part in this many of the time.
constexpr int kRestPerRound = 5;
constexpr absl::Duration kLongestRest = absl::Minutes(5);

}  // namespace

Audit::Audit(ConfigProvider provider, const Wiring& wiring, const relay::Relay::Start& start,
             bool keeps_receipts, const Wakeup& wakeup)
    : provider_(std::move(provider)),
      wiring_(wiring),
      wakeup_(wakeup),
      keeps_receipts_(keeps_receipts),
      receipts_since_us_(start.receipts_since_us),
      follows_older_walpost_(start.control.checkpoint &&
                             (!start.control.keeps_receipts() ||
                              start.control.checkpoint->streamed_without_receipts())),
      gate_(wakeup) {
  if (const Roster* const roster = start.control.RosterOf(start.server.origin)) {
    roster_ = *roster;
    // The slot may hold events that belong after rows which it does not hold.
    if (start.control.keeps_receipts() && !FindUnchecked(*roster, start.server).empty())
      gate_.Close();
  }
  verdict_.settled = !IsDue(start.server);
  if (!verdict_.settled) looks_.Put(start.server);
  worker_.emplace([this](const StopFlag& stop) { Run(stop); });
}

Audit::Verdict Audit::verdict() const {
  const std::scoped_lock lock(mutex_);
  return verdict_;
}

std::optional<relay::Position> Audit::Turn(const relay::Progress& progress) {
  // Rows that are found during a pause keep their place after it.
  if (progress.state == relay::State::kPaused && !verdict().settled) {
    held_for_next_ = true;
    gate_.Close();
  }
  return gate_.Turn(progress);
}

void Audit::NoteAnnouncement() {
  if (verdict().problem.ok()) return;
  held_for_next_ = true;
  gate_.Hold();
}

void Audit::Conclude(Verdict verdict) {
  const std::scoped_lock lock(mutex_);
  verdict_ = std::move(verdict);
  wakeup_.Notify();
}

bool Audit::IsDue(const relay::ServerFacts& server) const {
  // The relay reports that itself, and a missing table must not be taken for one that has left.
  if (!server.setup.ok()) return false;
  if (!roster_ || !FindObstacle(server).ok()) return true;
  const Roster updated = UpdateRoster(
      &*roster_, server, Roster::ADOPTED,
      keeps_receipts_ ? receipts_since_us_ : roster_->receipts_since_us(), absl::Now());
  return updated.SerializeAsString() != roster_->SerializeAsString() ||
         (keeps_receipts_ && !FindUnchecked(*roster_, server).empty());
}

absl::Status Audit::Check(const StopFlag& stop) {
  ASSIGN_OR_RETURN(Config config, provider_());
  const bool inherits = follows_older_walpost_ || !config.debezium().connector().empty();
  Connections connections(std::move(config), wiring_, stop);
  // The roster goes with the session's first checkpoint.
  const auto stored = [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const relay::ControlState control, connections.ReadControl());
    return control.keeps_receipts();
  };
  if (keeps_receipts_) RETURN_IF_ERROR(Await(stop, absl::InfiniteDuration(), stored).status());
  ASSIGN_OR_RETURN(Checked checked,
                   CheckOutbox(connections, gate_, inherits ? Roster::INHERITED : Roster::ADOPTED));
  roster_ = std::move(checked.roster);
  Conclude({checked.complete, std::move(checked.problem)});
  return absl::OkStatus();
}

void Audit::Run(const StopFlag& stop) {
  while (!stop.raised()) {
    looked_.Clear();
    const std::optional<relay::ServerFacts> server = looks_.Take();
    if (!server) {
      stop.SleepUntilNotified(looked_);
      continue;
    }
    held_for_next_ = false;
    if (!IsDue(*server)) {
      gate_.Open();
      Conclude({.settled = true});
      continue;
    }
    Conclude({.problem = verdict().problem});
    const absl::Time began = MonotonicNow();
    const absl::Status failure = Check(stop);
    if (!held_for_next_) gate_.Open();
    if (!failure.ok() && !stop.raised()) {
      const absl::Status problem = WithContext(failure, "could not check the outbox's tables");
      LOG(WARNING) << OneLine(problem);
      const bool passes = Outage.Is(failure) || InUse.Is(failure) || ConfigError.Is(failure);
      if (!passes) Conclude({true, problem});
    }
    // This look may be from before the round.
    looks_.Take();
    if (!verdict().problem.ok() && !held_for_next_)
      stop.Sleep(std::min(kRestPerRound * (MonotonicNow() - began), kLongestRest));
  }
}

}  // namespace walpost::coverage
