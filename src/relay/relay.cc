#include "relay/relay.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "relay/continuity.h"

namespace walpost::relay {
namespace {

constexpr absl::Duration kStandbyInterval = absl::Milliseconds(250);
constexpr absl::Duration kReportInterval = absl::Milliseconds(250);

}  // namespace

Relay::Relay(const Options& options, Source& source, Publisher& publisher, ControlLink& store,
             QuarantineStore& quarantine, const Clock& clock)
    : context_{.options = options,
               .source = source,
               .publisher = publisher,
               .store = store,
               .quarantine = quarantine,
               .clock = clock} {}

void Relay::Step() {
  if (outcome_) return;
  switch (phase_) {
    case Phase::kWaiting:
      if (context_.clock.Now() >= wait_until_) Connect();
      break;
    case Phase::kOpeningPublisher:
    case Phase::kOpeningStore:
      AwaitOpening();
      break;
    case Phase::kStreaming:
      Stream();
      break;
  }
  LogChanges();
}

absl::Time Relay::deadline() const { return session_ ? session_->deadline() : wait_until_; }

void Relay::Connect() {
  const absl::StatusOr<bool> won = context_.source.Open();
  // A poller's target is set only once the rows are marked, by whoever it was.
  if (InUse.Is(won.status()) && context_.polls && target_) return Finish(absl::OkStatus());
  if (InUse.Is(won.status()) && !seen_past_target_) {
    context_.progress.state = State::kStandby;
    context_.progress.problem = won.status();
    context_.progress.oldest_undelivered.reset();
    context_.progress.quarantined = 0;  // The holder reports these.
    wait_until_ = context_.clock.Now() + kStandbyInterval;
    return;
  }
  if (!won.ok() && !InUse.Is(won.status())) return Retry(won.status());
  if (won.ok()) seen_past_target_.reset();
  // Without the slot, the checkpoint still tells a broken stream from one that was never set up.
  holds_slot_ = won.value_or(false);
  // Opening the publisher settles a crashed relay's last transaction, so the store is read after.
  holds_slot_ ? context_.publisher.Open() : context_.store.Open(ControlLink::Role::kRead);
  phase_ = holds_slot_ ? Phase::kOpeningPublisher : Phase::kOpeningStore;
  wait_until_ = context_.clock.Now() + kReportInterval;
}

void Relay::KeepSlotAlive() {
  if (context_.clock.Now() < wait_until_) return;
  wait_until_ = context_.clock.Now() + kReportInterval;
  const absl::Status alive = holds_slot_ ? context_.source.Report({}, {}, false) : absl::OkStatus();
  if (!alive.ok()) Retry(alive);
}

void Relay::AwaitOpening() {
  if (phase_ == Phase::kOpeningPublisher) {
    const absl::StatusOr<bool> open = context_.publisher.PollOpen();
    if (!open.ok()) return Retry(open.status());
    if (!*open) return KeepSlotAlive();
    context_.store.Open(ControlLink::Role::kTakeOver);
    phase_ = Phase::kOpeningStore;
  }
  const absl::StatusOr<std::optional<Opened>> opened = context_.store.PollOpen();
  if (!opened.ok()) return Retry(opened.status());
  if (!*opened) return KeepSlotAlive();
  const std::optional<Checkpoint>& stored = (*opened)->control.checkpoint;
  if (seen_past_target_) {
    const ServerFacts seen = *std::exchange(seen_past_target_, {});
    // A failover came between the two looks, or the holder has yet to record it.
    if (stored && stored->origin().system_id() == seen.origin.system_id() &&
        stored->origin().timeline() != seen.origin.timeline()) {
      return Retry(absl::OkStatus());
    }
    const absl::Status judged = JudgeContinuity(seen, stored).status();
    return stored || !judged.ok() ? Finish(judged) : Retry(absl::OkStatus());
  }
  // This also proves that the slot was still ours after the generation was claimed, so whoever
  // holds it next will claim a higher one.
  const absl::StatusOr<ServerFacts> server = context_.source.Inspect();
  if (!server.ok()) return Retry(server.status());
  if (context_.polls) {
    if (!context_.options.adopts_slot && (!stored || stored->origin().destination().empty())) {
      return Finish(
          ConfigError("the outbox is not set up for polling to %s", context_.options.destination)
              .Detail("Its rows may be meant for another destination, which would never get them.")
              .Hint("If they are not, run walpost init first."));
    }
    established_ = true;
    return StartSession(**opened, CheckpointAtSlot(*server), *server);
  }
  if (holds_slot_) return Begin(**opened, *server);
  if (server->slot && server->slot->invalidated.empty()) return Retry(absl::OkStatus());
  Finish(JudgeHistory(*server, stored).status());
}

void Relay::StartSession(const Opened& opened, const Checkpoint& start, const ServerFacts& server) {
  context_.progress.receipts = opened.receipts;
  context_.control = opened.control;
  context_.source.Recall(context_.control);
  start_ = {server, opened.control, start.receipts_since_us()};
  session_.emplace(context_, start, server);
  phase_ = Phase::kStreaming;
}

void Relay::Begin(const Opened& opened, const ServerFacts& server) {
  if (!opened.control.checkpoint && !context_.options.adopts_slot)
    return Finish(SlotIsAnothers(server.origin));
  absl::StatusOr<Checkpoint> start = JudgeHistory(server, opened.control.checkpoint);
  if (!start.ok()) return Finish(start.status());
  start->set_generation(opened.generation);
  if (!opened.control.keeps_receipts()) {
    start->set_receipts_since_us(absl::ToUnixMicros(context_.clock.WallNow()));
    start->set_streamed_without_receipts(opened.control.checkpoint.has_value());
  }
  start->set_receipts_generation(opened.receipts.ok() ? opened.generation : 0);
  LOG_IF(WARNING, !opened.receipts.ok()) << "storing no receipts: " << OneLine(opened.receipts);
  const bool had_checkpoint = established_;
  StartSession(opened, *start, server);
  session_->Judge(server);
  if (session_->winding_down()) return;
  session_->NoteDeletions(server);
  if (!server.setup.ok() && !established_) return Finish(server.setup);
  established_ = true;
  LOG_IF(WARNING, had_checkpoint && !opened.control.checkpoint)
      << "the checkpoint has vanished, and operators' orders with it";
  LOG_IF(INFO, !opened.control.checkpoint)
      << "adopting slot " << Quoted(server.origin.slot()) << " at " << server.slot->confirmed
      << ", which has no checkpoint yet";
}

void Relay::Stream() {
  if (target_) session_->Hurry(*target_);
  session_->Step();
  if (reached_target() && !session_->winding_down() && !session_->releasing() && !lingering_) {
    Recheck();
    if (!session_->winding_down()) Stop();
  }
  if (session_->ended()) EndSession();
}

void Relay::Recheck() {
  if (const absl::StatusOr<ServerFacts> server = context_.source.Inspect(); server.ok()) {
    session_->Judge(*server);
  } else {
    // Whatever the cause, it is one to outlast.
    session_->WindDown(Outage("%s", OneLine(server.status())), absl::Seconds(1));
  }
}

void Relay::Observe(const absl::StatusOr<ServerFacts>& seen) {
  if (outcome_) return;
  if (!session_) {
    if (Outage.Is(seen.status()) && opening()) Retry(seen.status());
    if (seen.ok() && context_.progress.state == State::kStandby && phase_ == Phase::kWaiting &&
        target_ && seen->slot && seen->slot->confirmed >= *target_) {
      seen_past_target_ = *seen;
    }
    return;
  }
  if (!seen.ok() && !ConfigError.Is(seen.status())) {
    // The server may be shutting down, and would wait for a relay that is not reading.
    if (Outage.Is(seen.status()) && !session_->reading())
      session_->WindDown(seen.status(), absl::Milliseconds(500));
    LOG(WARNING) << "could not check the publication: " << OneLine(seen.status());
    return;
  }
  if (session_->winding_down()) return;
  if (seen.ok() && seen->origin.timeline() == session_->origin().timeline())
    session_->NoteDeletions(*seen);
  LOG_IF(WARNING, seen.ok() && !seen->setup.ok()) << OneLine(seen->setup);
  Origin known = session_->origin();
  if (!seen.ok() || !JudgePublication(seen->origin, known).ok() ||
      known.SerializeAsString() != session_->origin().SerializeAsString()) {
    Recheck();
  }
}

bool Relay::Restrain(std::optional<Position> barrier, bool linger) {
  const bool changed = barrier != context_.barrier || linger != lingering_;
  context_.barrier = barrier;
  lingering_ = linger;
  return changed;
}

void Relay::Stop() {
  if (outcome_ || std::exchange(stopping_, true)) return;
  if (!session_) return Finish(absl::OkStatus());
  session_->WindDown(absl::OkStatus(), context_.options.shutdown_timeout);
}

void Relay::EndSession() {
  const absl::Status reason = session_->reason();
  if (ContinuityError.Is(reason) || ConfigError.Is(reason)) return Finish(reason);
  if (stopping_) {
    if (session_->drained() || reached_target()) return Finish(absl::OkStatus());
    if (context_.progress.store_silence > absl::ZeroDuration()) {
      return Finish(
          Failure("stopped before the last deliveries were recorded")
              .Detail("Nothing is lost: the next run sends those events again.")
              .Hint("Check %s, or raise delivery.shutdown_timeout.",
                    context_.polls ? "for locks on the outbox's rows" : "the control store"));
    }
    return Finish(
        Failure("stopped before %s acknowledged everything", context_.options.destination)
            .Detail("Nothing is lost: the next run sends the rest.")
            .Hint("Check %s, or raise delivery.shutdown_timeout.", context_.options.destination));
  }
  if (context_.options.ends_by_itself) {
    const bool halted = Undeliverable.Is(reason) && context_.halt && session_->drained();
    // An event that came after the target is the next run's concern.
    if (halted && reached_target()) return Finish(absl::OkStatus());
    if (halted || AccessError.Is(reason) || Failure.Is(reason)) return Finish(reason);
  }
  Retry(reason);
}

void Relay::Retry(const absl::Status& cause) {
  if (ContinuityError.Is(cause) ||
      (!established_ && (ConfigError.Is(cause) || AccessError.Is(cause)))) {
    return Finish(cause);
  }
  Close(cause.ok());
  const absl::Time now = context_.clock.Now();
  wait_until_ = now;
  Progress& progress = context_.progress;
  // Nothing is wrong, or the broker has refused a halted event once more.
  if (cause.ok() || (Undeliverable.Is(cause) && progress.state == State::kHalted)) return;
  if (std::exchange(delivered_at_last_failure_, progress.delivered) != progress.delivered)
    backoff_.Reset();
  wait_until_ += backoff_.Next(now);
  ++progress.reconnects;
  progress.state = State::kRetrying;
  progress.problem = cause;
}

void Relay::Finish(absl::Status outcome) {
  Close(session_.has_value());
  outcome_ = std::move(outcome);
}

void Relay::Close(bool gracefully) {
  session_.reset();
  // The producer goes first, so that none of its records can follow those of our successor.
  context_.publisher.Close();
  context_.store.Close();
  context_.quarantine.Close();
  context_.source.Close(gracefully);
  phase_ = Phase::kWaiting;
  context_.progress.buffered_bytes = 0;
  context_.progress.server_silence = context_.progress.broker_silence =
      context_.progress.store_silence = absl::ZeroDuration();
}

void Relay::LogChanges() {
  const Progress& progress = context_.progress;
  if (outcome_ || (progress.state == logged_state_ && progress.problem == logged_problem_)) return;
  logged_state_ = progress.state;
  logged_problem_ = progress.problem;
  const char* const state = StateName(progress.state);
  if (context_.polls && progress.problem.ok() && progress.state != State::kPaused) {
    LOG(INFO) << state;
  } else if (progress.state == State::kStreaming) {
    LOG(INFO) << state << " from " << progress.confirmed;
  } else if (progress.state == State::kPaused) {
    LOG(INFO) << state << " on an operator's order; walpost resume carries on";
  } else if (progress.state == State::kStandby) {
    LOG(INFO) << state << ": " << MessageOf(progress.problem);
  } else if (progress.state == State::kHalted) {
    LOG(ERROR) << state << ": " << OneLine(progress.problem);
  } else {
    LOG(WARNING) << state << ": " << OneLine(progress.problem);
  }
}

}  // namespace walpost::relay
