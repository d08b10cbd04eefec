#include "control/orders.h"

#include <glog/logging.h>

#include <array>

#include "base/clock.h"
#include "base/host.h"
#include "base/status.h"
#include "base/text.h"
#include "command/backlog.h"
#include "command/polled.h"
#include "health/survey.h"
#include "kafka/checkpoint_store.h"
#include "relay/continuity.h"

namespace walpost::control {
namespace {

constexpr absl::Duration kObedienceTime = absl::Seconds(3);
constexpr absl::Duration kSearchTime = absl::Seconds(10);

// An order needs only Kafka. But under a mistaken name, it would seem to work and reach nobody.
absl::StatusOr<health::Survey> FindRelay(Connections& connections) {
  health::Survey survey = health::TakeSurvey(connections);
  RETURN_IF_ERROR(survey.control.status());
  if (survey.control->checkpoint || !survey.relays.empty()) return survey;
  RETURN_IF_ERROR(survey.server.status());
  if (connections.config().source() == Config::POLL) return survey;
  RETURN_IF_ERROR(relay::JudgeHistory(*survey.server, std::nullopt).status());
  return survey;
}

absl::StatusOr<report::OrderReport> Give(
    Connections& connections, const health::Survey& survey, const char* name,
    const ControlRecord& order, const std::function<bool(const report::RelayStatus&)>& obeyed) {
  RETURN_IF_ERROR((*connections.Store())->Write(order));
  report::OrderReport report;
  report.set_name(connections.config().name());
  report.set_order(name);
  report.set_event_id(Printable(order.skip().event_id()));
  if (survey.active() == nullptr) return report;
  for (const absl::Time deadline = MonotonicNow() + kObedienceTime; MonotonicNow() < deadline;) {
    const auto relays = health::ReadBeacons(**connections.Postgres(), report.name());
    if (!relays.ok() || relays->empty()) break;
    report.set_obeyed(obeyed(relays->front().status));
    if (report.obeyed() || !connections.stop().Sleep(absl::Milliseconds(10))) break;
  }
  return report;
}

absl::Status CheckIsWaiting(Connections& connections, const health::Survey& survey,
                            const std::string& id) {
  const std::string halted =
      survey.active() == nullptr ? "" : survey.active()->status.halted_event();
  if (halted == Printable(id) || survey.control->orders.skips.contains(id)) return absl::OkStatus();
  bool found = false;
  absl::Status searched = survey.server.status();
  if (searched.ok() && connections.config().source() == Config::POLL) {
    ASSIGN_OR_RETURN(found, IsUnsent(connections, id));
  } else if (searched.ok()) {
    searched = PeekBacklog(
        connections, survey.standing(), survey.server->wal_end, kSearchTime,
        [&](const postgres::PeekedEvent& event) {
          found = id == (event.record.id.empty() ? event.position.ToString() : event.record.id);
          return !found;
        });
  }
  if (connections.stop().raised()) return Outage("interrupted");
  LOG_IF(WARNING, !searched.ok()) << "could not check that the event is waiting: "
                                  << MessageOf(searched);
  if (found || !searched.ok()) return absl::OkStatus();
  return Failure("no undelivered event has the id %s", Quoted(id))
      .Hint("%s", halted.empty() ? "walpost status names the event that a relay is halted on."
                                 : "The relay is halted on event " + Quoted(halted) + ".");
}

}  // namespace

absl::StatusOr<report::OrderReport> SetPaused(Connections& connections, bool paused,
                                              const std::string& reason) {
  ASSIGN_OR_RETURN(const health::Survey survey, FindRelay(connections));
  ControlRecord order;
  order.mutable_pause()->set_paused(paused);
  order.mutable_pause()->set_reason(Printable(reason));
  order.mutable_pause()->set_by(Operator());
  return Give(
      connections, survey, paused ? "paused" : "resumed", order,
      [&](const report::RelayStatus& relay) { return (relay.state() == "paused") == paused; });
}

absl::StatusOr<report::OrderReport> Skip(Connections& connections, const std::string& id,
                                         const std::string& reason) {
  ASSIGN_OR_RETURN(const health::Survey survey, FindRelay(connections));
  RETURN_IF_ERROR(CheckIsWaiting(connections, survey, id));
  ControlRecord order;
  order.mutable_skip()->set_event_id(id);
  order.mutable_skip()->set_reason(Printable(reason));
  order.mutable_skip()->set_by(Operator());
  return Give(connections, survey, "skipped", order, [&](const report::RelayStatus& relay) {
    return relay.events_skipped() > survey.active()->status.events_skipped();
  });
}

}  // namespace walpost::control
