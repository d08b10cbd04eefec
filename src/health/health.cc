#include "health/health.h"

#include <algorithm>

#include "base/logging.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::health {
namespace {

using relay::State;
using report::Diagnosis;

constexpr absl::Duration kLongestSilence = absl::Seconds(3);
constexpr uint64_t kOvertakes = 3;
// Fewer are one bad event and the next few of its key.
constexpr uint64_t kMostParkedInARow = 10;
// The flushed WAL can end within a record until the server's next snapshot record, 15 s later.
constexpr absl::Duration kLongestStandstill = absl::Seconds(20);
// The loop turns every second, unless it is waiting out one of its 10 s timeouts.
constexpr absl::Duration kLongestStep = absl::Seconds(5);
constexpr absl::Duration kHungStep = absl::Minutes(2);

}  // namespace

Diagnosis Diagnose(Diagnosis::Bottleneck bottleneck, const absl::Status& cause) {
  Diagnosis diagnosis;
  diagnosis.set_bottleneck(bottleneck);
  diagnosis.set_message(Printable(WithoutSecrets(MessageOf(cause))));
  diagnosis.set_detail(Printable(WithoutSecrets(DetailOf(cause))));
  diagnosis.set_hint(Printable(WithoutSecrets(HintOf(cause))));
  return diagnosis;
}

Diagnosis DiagnoseOutage(Diagnosis::Bottleneck server, const absl::Status& cause) {
  return Diagnose(AccessError.Is(cause) ? Diagnosis::ACCESS : server, cause);
}

absl::Status NoWalCap() {
  return Failure("max_slot_wal_keep_size has no cap")
      .Detail("If the relay stops or halts for long, the slot fills the server's disk.")
      .Hint(
          "Set it to what the disk can spare, as in: ALTER SYSTEM SET max_slot_wal_keep_size = "
          "'50GB'; SELECT pg_reload_conf(); Past the cap, only rows still in the table can be "
          "recovered.");
}

void Health::NoteProgress(const relay::Progress& progress, absl::Time now) {
  const bool read_on = progress.received != progress_.received;
  if (read_on || progress.delivered != progress_.delivered || progress.state != progress_.state ||
      progress.quarantined != progress_.quarantined) {
    moved_ = now;
  }
  if (!progress.oldest_undelivered || progress.oldest_undelivered != progress_.oldest_undelivered) {
    overtakes_ = 0;
  } else if (read_on && ++overtakes_ == kOvertakes) {
    overtaken_ = now;
  }
  progress_ = progress;
  stepped_ = now;
}

void Health::NoteServer(const absl::StatusOr<relay::ServerFacts>& server, absl::Time now) {
  postgres_ = server.status();
  slot_ = server.ok() ? server->slot : std::nullopt;
  if (!server.ok()) return;
  setup_ = server->setup;
  wal_end_ = server->wal_end;
  if (!slot_) return;
  const Lsn read = std::max(progress_.received, slot_->confirmed);
  if (read >= wal_end_) {
    caught_up_ = now;
    unread_ = {};
  } else if (read >= unread_ || unread_ > wal_end_) {
    if (unread_) caught_up_ = unread_seen_;
    unread_ = wal_end_;
    unread_seen_ = now;
  }
}

bool Health::Alive(absl::Time now) const { return now - stepped_ < kHungStep; }

Diagnosis Health::FindBottleneck(absl::Time now) const {
  switch (progress_.state) {
    case State::kStarting:
      return Diagnose(Diagnosis::RELAY, Outage("the relay is connecting to its servers"));
    case State::kRetrying:
      return DiagnoseOutage(postgres_.ok() ? Diagnosis::RELAY : Diagnosis::POSTGRES,
                            progress_.problem);
    case State::kHalted:
      return Diagnose(Diagnosis::HALTED_EVENT, progress_.problem);
    case State::kPaused:
      return Diagnose(Diagnosis::PAUSED,
                      Failure("paused on an operator's order").Hint("Run walpost resume."));
    case State::kStandby:
      if (!postgres_.ok()) return DiagnoseOutage(Diagnosis::POSTGRES, postgres_);
      if (standby_.bottleneck() != Diagnosis::NONE) return standby_;
      break;
    case State::kStreaming:
      break;
  }
  if (!setup_.ok()) return Diagnose(Diagnosis::SETUP, setup_);
  if (!coverage_.ok()) return Diagnose(Diagnosis::UNSTREAMED_ROWS, coverage_);
  return FindStall(now);
}

// The messages hold no running figure, so that each is logged once.
Diagnosis Health::FindStall(absl::Time now) const {
  if (progress_.server_silence > kLongestSilence || now - stepped_ > kLongestStep) {
    return Diagnose(Diagnosis::POSTGRES,
                    Outage("PostgreSQL is not answering the relay")
                        .Hint("Check the network, and whether the server is overloaded."));
  }
  if (progress_.state == State::kStandby) return {};
  const bool store_is_silent = progress_.store_silence > kLongestSilence;
  if (store_is_silent && parts_.polls) {
    return Diagnose(Diagnosis::POSTGRES,
                    Outage("PostgreSQL is not marking the rows that were sent")
                        .Hint("Look in pg_locks for a transaction that has locked one of them."));
  }
  if (store_is_silent && parts_.stores_in_postgres) {
    return Diagnose(
        Diagnosis::POSTGRES,
        Outage("PostgreSQL is not storing the relay's checkpoint")
            .Hint("Look for a lock on walpost_control, or a missing synchronous standby."));
  }
  if (progress_.broker_silence > kLongestSilence && !parts_.sends_to_kafka) {
    return Diagnose(Diagnosis::DESTINATION,
                    Outage("%s is not taking the relay's records", parts_.destination)
                        .Hint("Check whatever reads them."));
  }
  if (progress_.broker_silence > kLongestSilence || store_is_silent) {
    return Diagnose(Diagnosis::KAFKA,
                    Outage("Kafka is not acknowledging the relay's records")
                        .Hint("Check the brokers, their in-sync replicas, and the network."));
  }
  if (progress_.parked_in_a_row >= kMostParkedInARow && progress_.quarantined > 0) {
    return Diagnose(
        Diagnosis::QUARANTINE,
        Failure("every new event is going into quarantine")
            .Hint("See walpost quarantine list, mend the cause, and retry the events."));
  }
  if (overtakes_ >= kOvertakes && now - overtaken_ > kLongestSilence) {
    return Diagnose(Diagnosis::PARTITION,
                    Outage("Kafka acknowledges later events, but not the oldest")
                        .Hint("One partition or broker is stuck; walpost doctor looks for it."));
  }
  if (postgres_.ok() && unread_ > progress_.received &&
      now - std::max(moved_, unread_seen_) > kLongestStandstill) {
    return Diagnose(Diagnosis::POSTGRES,
                    Outage("PostgreSQL has WAL that it is not sending")
                        .Detail("It waits for a standby, or is decoding a long transaction.")
                        .Hint("walpost status tells which."));
  }
  return {};
}

report::RelayStatus Health::Judge(absl::Time now, absl::Time wall) const {
  report::RelayStatus status;
  status.set_state(relay::StateName(progress_.state));
  *status.mutable_diagnosis() = FindBottleneck(now);
  status.set_ready(status.diagnosis().bottleneck() == Diagnosis::NONE);
  status.set_halted_event(Printable(progress_.halted_event));

  absl::Duration age;
  if (progress_.oldest_undelivered) {
    age = std::max(age, wall - *progress_.oldest_undelivered);
  } else if (!status.ready() && progress_.state != State::kPaused &&
             progress_.state != State::kStandby) {
    // The relay cannot see what is waiting, so this is how old it may be.
    age = now - caught_up_;
  }
  status.set_oldest_undelivered_age_seconds(absl::ToDoubleSeconds(age));
  if (slot_) {
    status.set_lag_bytes(BytesBetween(slot_->confirmed, wal_end_));
    status.set_retained_bytes(slot_->restart ? BytesBetween(slot_->restart, wal_end_) : 0);
    if (slot_->safe_wal_bytes) status.set_safe_wal_bytes(*slot_->safe_wal_bytes);
  }
  status.set_events_delivered(progress_.delivered);
  status.set_events_skipped(progress_.skipped);
  status.set_events_quarantined(progress_.quarantined);
  status.set_buffered_bytes(progress_.buffered_bytes);
  status.set_reconnects(progress_.reconnects);
  status.set_rows_without_receipt(progress_.rows_without_receipt);
  status.set_receipts_refused(!progress_.receipts.ok());
  return status;
}

}  // namespace walpost::health
