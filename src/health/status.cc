#include "health/status.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/delivered.h"
#include "config/control.h"
#include "coverage/roster.h"
#include "health/health.h"
#include "kafka/topic_names.h"
#include "postgres/quote.h"
#include "relay/halt.h"

namespace walpost::health {
namespace {

using report::Diagnosis;

// An event of this age is late.
constexpr absl::Duration kLate = absl::Seconds(5);
constexpr uint64_t kMuchWal = 16 << 20;
constexpr absl::Duration kPeekInterval = absl::Seconds(10);

bool Found(const Diagnosis& diagnosis) { return diagnosis.bottleneck() != Diagnosis::NONE; }

bool IsFlowing(const StatusFacts& observed) {
  const RelayAnswer* relay = observed.active();
  return relay != nullptr && relay->status.ready();
}

bool IsHeld(const StatusFacts& observed) {
  return observed.server.ok() && observed.server->slot && observed.server->slot->holder_pid != 0;
}

const char* Meanwhile(const StatusFacts& observed) {
  return observed.server->slot ? " Until then, the slot retains WAL." : "";
}

std::optional<absl::Duration> OldestAge(const StatusFacts& observed) {
  const std::optional<Backlog>& backlog = observed.backlog;
  if (backlog && backlog->events > 0) return std::max({}, observed.now - backlog->oldest);
  if (backlog && backlog->incomplete.ok()) return absl::ZeroDuration();
  if (observed.active() == nullptr || observed.active()->silent) return std::nullopt;
  return absl::Seconds(observed.active()->status.oldest_undelivered_age_seconds());
}

Diagnosis JudgeServers(const Config& config, const StatusFacts& observed) {
  const bool polled = config.source() == Config::POLL;
  const auto blame = [](Diagnosis::Bottleneck server, const absl::Status& cause) {
    if (ContinuityError.Is(cause)) return Diagnose(Diagnosis::CONTINUITY, cause);
    return DiagnoseOutage(ConfigError.Is(cause) ? Diagnosis::SETUP : server, cause);
  };
  if (!observed.server.ok()) return blame(Diagnosis::POSTGRES, observed.server.status());
  // Without the checkpoint, a missing slot cannot be told from one that was never made.
  if (!polled && (observed.control.ok() || observed.server->slot)) {
    if (const absl::Status broken = DeliveredUpTo(observed.stream()).status(); !broken.ok())
      return blame(Diagnosis::SETUP, broken);
  }
  if (const absl::Status obstacle = coverage::FindObstacle(*observed.server); !obstacle.ok())
    return Diagnose(Diagnosis::UNSTREAMED_ROWS, obstacle);
  if (!observed.control.ok())
    return blame(config::StoresInPostgres(config) ? Diagnosis::POSTGRES : Diagnosis::KAFKA,
                 observed.control.status());
  if (const std::optional<PauseOrder>& pause = observed.control->orders.pause) {
    return Diagnose(Diagnosis::PAUSED,
                    Failure("paused by %s%s", pause->by(),
                            pause->reason().empty() ? "" : ": " + pause->reason())
                        .Hint("Run walpost resume.%s", Meanwhile(observed)));
  }
  return {};
}

// What the backlog shows by itself, for when the relay cannot be asked.
Diagnosis JudgeBacklog(const StatusFacts& observed, std::string& event) {
  const auto halt = [&](const std::string& id, const absl::Status& fault) {
    event = Printable(id);
    return Diagnose(Diagnosis::HALTED_EVENT,
                    relay::OfferingSkip(WithContext(fault, "cannot send event " + Quoted(id)), id));
  };
  if (relay::IsUndecided(observed.backlog->fault))
    return Diagnose(Diagnosis::HALTED_EVENT, observed.backlog->fault);
  if (!observed.backlog->fault.ok())
    return halt(observed.backlog->faulty_id, observed.backlog->fault);
  for (const TopicFacts& topic : observed.topics) {
    if (const absl::Status size = JudgeEventSize(topic); !size.ok())
      return halt(topic.largest.id, size);
    if (topic.info.ok() && topic.info->partitions == 0) {
      return halt(topic.largest.id,
                  Failure("topic %s does not exist", Quoted(topic.name)).Hint("Create it."));
    }
  }
  return Diagnose(Diagnosis::RELAY,
                  Failure("the slot is in use, but events are not getting through")
                      .Detail("No relay of this name could be asked. Another program, or walpost "
                              "0.1.0, may have the slot.")
                      .Hint("Read its log."));
}

Diagnosis JudgeRelay(const StatusFacts& observed, report::StatusReport& report) {
  const RelayAnswer* relay = observed.active();
  if (relay == nullptr && !IsHeld(observed)) {
    return Diagnose(
        Diagnosis::RELAY_DOWN,
        Failure("no relay is running").Hint("Start one with walpost run.%s", Meanwhile(observed)));
  }
  if (relay != nullptr && relay->silent) {
    return Diagnose(Diagnosis::RELAY_DOWN,
                    Failure("the relay on %s has been silent for %s", relay->status.host(),
                            HumanDuration(kRollCallPatience))
                        .Detail("It is frozen, or cut off from PostgreSQL.")
                        .Hint("Check that machine and its network, or restart the relay."));
  }
  if (IsFlowing(observed) && !observed.awaits_standby) return {};
  if (relay != nullptr && (relay->status.state() == "halted" ||
                           relay->status.diagnosis().bottleneck() == Diagnosis::UNSTREAMED_ROWS)) {
    return relay->status.diagnosis();
  }
  const bool late = OldestAge(observed).value_or(absl::ZeroDuration()) >= kLate;
  // A healthy stream waits for its standbys too, but only for a moment.
  if (observed.awaits_standby && (late || (relay != nullptr && !relay->status.ready()))) {
    return Diagnose(Diagnosis::STANDBY,
                    Failure("PostgreSQL holds the stream back until a standby has the WAL")
                        .Hint("Start that standby, or take its slot out of "
                              "synchronized_standby_slots."));
  }
  if (relay == nullptr && !late) return {};
  for (const TopicFacts& topic : observed.topics) {
    if (Diagnosis trouble = JudgeTopic(topic); Found(trouble)) return trouble;
  }
  if (relay != nullptr) return relay->status.diagnosis();
  const bool moving = observed.now - observed.control->checkpoint_time < kLate;
  return moving ? Diagnosis() : JudgeBacklog(observed, *report.mutable_halted_event());
}

// Events flow, so these are warnings.
Diagnosis JudgeDrag(const StatusFacts& observed) {
  const std::optional<relay::SlotFacts>& slot = observed.server->slot;
  if (const std::optional<OldestWriter>& writer = observed.writer; writer && slot) {
    const uint64_t held = BytesBetween(slot->restart, slot->confirmed);
    const absl::Duration age = writer->age.value_or(absl::ZeroDuration());
    if (age >= absl::Minutes(1) || (held >= kMuchWal && (writer->pins_slot || age >= kLate))) {
      const bool prepared = writer->pid == 0;
      return Diagnose(
          Diagnosis::LONG_TRANSACTION,
          Failure("%s %s%s has been open for %s",
                  prepared ? "prepared transaction" : "the transaction of", Quoted(writer->name),
                  prepared ? "" : absl::StrFormat(" (process %d)", writer->pid),
                  writer->age ? HumanDuration(age) : "long")
              .Detail("Other events flow, but until it ends the slot keeps %s of delivered WAL.",
                      HumanSize(held))
              .Hint("Let it finish, or end it: %s",
                    prepared ? "ROLLBACK PREPARED " + postgres::Literal(writer->name)
                             : absl::StrFormat("SELECT pg_terminate_backend(%d)", writer->pid)));
    }
  }
  if (OldestAge(observed).value_or(absl::ZeroDuration()) < kLate) return {};
  return Diagnose(Diagnosis::BACKLOG,
                  Failure("the relay is working through a backlog")
                      .Hint("walpost status --watch shows whether it shrinks."));
}

absl::Status ReceiptsRefused(const Config& config) {
  if (config::StoresInPostgres(config)) {
    return Failure("the relay cannot store receipts in table walpost_receipts")
        .Detail("It delivers, but marks and prunes no row without other evidence.")
        .Hint("Grant SELECT, INSERT, UPDATE and DELETE on it.");
  }
  return Failure("the relay cannot store receipts in topic %s",
                 Quoted(kafka::ReceiptsTopic(config)))
      .Detail("It delivers, but marks and prunes only rows that it finds in Kafka.")
      .Hint(
          "Create the topic, and grant Read, Write and DescribeConfigs on it; walpost init "
          "--dry-run prints the commands.");
}

void AddFigures(const StatusFacts& observed, report::StatusReport& report) {
  const std::optional<absl::Duration> age = OldestAge(observed);
  if (age) report.set_oldest_undelivered_age_seconds(absl::ToDoubleSeconds(*age));
  absl::Duration stood = age.value_or(absl::ZeroDuration());
  if (observed.control.ok() && observed.control->checkpoint) {
    stood = observed.now - observed.control->checkpoint_time;
    if (const int64_t time = observed.control->checkpoint->last_delivered().commit_time_us())
      report.set_last_delivered_at(HumanTime(absl::FromUnixMicros(time)));
  }
  if (!observed.server.ok() || !observed.server->slot) return;
  const relay::SlotFacts& slot = *observed.server->slot;
  report.set_confirmed_lsn(slot.confirmed.ToString());
  report.set_lag_bytes(BytesBetween(slot.confirmed, observed.server->wal_end));
  report.set_retained_bytes(slot.restart ? BytesBetween(slot.restart, observed.server->wal_end)
                                         : 0);
  if (!slot.safe_wal_bytes) return;
  report.set_safe_wal_bytes(*slot.safe_wal_bytes);
  uint64_t piled = report.healthy() ? 0 : report.lag_bytes();
  if (report.diagnosis().bottleneck() == Diagnosis::LONG_TRANSACTION) {
    piled = report.retained_bytes();
    stood = observed.writer->age.value_or(absl::ZeroDuration());
  }
  if (piled > 0 && stood > absl::ZeroDuration()) {
    report.set_seconds_until_invalidated(
        absl::ToDoubleSeconds(stood * std::max<int64_t>(*slot.safe_wal_bytes, 0) / piled));
  }
}

}  // namespace

Diagnosis JudgeTopic(const TopicFacts& topic) {
  const std::string name = Quoted(topic.name);
  if (!topic.info.ok()) return DiagnoseOutage(Diagnosis::KAFKA, topic.info.status());
  if (topic.writable == false) {
    return Diagnose(Diagnosis::ACCESS,
                    Failure("Kafka's ACLs do not allow writing to topic %s", name)
                        .Hint("Grant those that walpost init --dry-run lists."));
  }
  if (!topic.info->leaderless.empty()) {
    return Diagnose(Diagnosis::PARTITION, Failure("topic %s has no leader for partition %s", name,
                                                  absl::StrJoin(topic.info->leaderless, ", "))
                                              .Hint("Bring back a broker that holds a replica."));
  }
  if (topic.info->fewest_in_sync < std::min(topic.min_in_sync.value_or(0), topic.info->replicas)) {
    return Diagnose(Diagnosis::PARTITION,
                    Failure("a partition of topic %s has %d replicas in sync, and needs %d", name,
                            topic.info->fewest_in_sync, *topic.min_in_sync)
                        .Hint("Bring back a broker that holds a replica."));
  }
  return {};
}

absl::Status JudgeEventSize(const TopicFacts& topic) {
  if (!topic.max_bytes || topic.largest.bytes <= *topic.max_bytes) return absl::OkStatus();
  return Undeliverable("it is %s, and topic %s takes %s", HumanSize(topic.largest.bytes),
                       Quoted(topic.name), HumanSize(*topic.max_bytes))
      .Hint("Raise the topic's max.message.bytes.");
}

report::StatusReport JudgeStatus(const Config& config, const StatusFacts& observed) {
  report::StatusReport report;
  report.set_name(config.name());
  const bool polled = config.source() == Config::POLL;
  if (!polled) report.set_slot(config.postgres().slot());
  report.set_postgres_error(Diagnose({}, observed.server.status()).message());
  const std::string store_error = Diagnose({}, observed.control.status()).message();
  if (!config::StoresInPostgres(config)) {
    report.set_kafka_error(store_error);
  } else if (observed.server.ok()) {
    report.set_postgres_error(store_error);
  }
  for (const RelayAnswer& relay : observed.relays) *report.add_relays() = relay.status;
  if (const RelayAnswer* relay = observed.active()) {
    report.set_state(relay->status.state());
    report.set_halted_event(relay->status.halted_event());
  } else {
    report.set_state(!observed.server.ok() ? "unknown" : IsHeld(observed) ? "running" : "stopped");
  }
  Diagnosis diagnosis = JudgeServers(config, observed);
  if (!Found(diagnosis)) diagnosis = JudgeRelay(observed, report);
  report.set_healthy(!Found(diagnosis));
  *report.mutable_diagnosis() = Found(diagnosis) ? diagnosis : JudgeDrag(observed);
  AddFigures(observed, report);
  if (observed.control.ok() && !polled)
    report.set_rows_without_receipt(observed.control->rows_without_receipt());
  if (observed.active() != nullptr && observed.active()->status.receipts_refused()) {
    *report.mutable_receipts() = Diagnose(Diagnosis::ACCESS, ReceiptsRefused(config));
  }
  return report;
}

absl::Status VerdictOf(const report::StatusReport& report) {
  if (report.healthy()) return absl::OkStatus();
  const Diagnosis& diagnosis = report.diagnosis();
  Error error = Failure("%s", diagnosis.message());
  if (diagnosis.bottleneck() == Diagnosis::SETUP) error = ConfigError("%s", diagnosis.message());
  if (diagnosis.bottleneck() == Diagnosis::CONTINUITY)
    error = ContinuityError("%s", diagnosis.message());
  if (diagnosis.bottleneck() == Diagnosis::HALTED_EVENT)
    error = Undeliverable("%s", diagnosis.message());
  return error.Detail("%s", diagnosis.detail()).Hint("%s", diagnosis.hint());
}

report::StatusReport StatusReader::Read() {
  if (!connections_) connections_.emplace(config_, wiring_, stop_, kStatusTimeout);
  StatusFacts observed = GatherStatusFacts(*connections_);
  if (observed.server.ok() && observed.server->slot &&
      (!IsFlowing(observed) || observed.awaits_standby)) {
    if (peeked_.server.ok() && observed.now - peeked_.now < kPeekInterval &&
        peeked_.server->slot->confirmed == observed.server->slot->confirmed) {
      observed.backlog = peeked_.backlog;
      observed.topics = peeked_.topics;
    } else {
      AddBacklog(*connections_, observed);
      peeked_ = observed;
    }
  }
  report::StatusReport report = JudgeStatus(connections_->config(), observed);
  if (!observed.server.ok() || !observed.control.ok()) connections_.reset();
  return report;
}

}  // namespace walpost::health
