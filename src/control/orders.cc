#include "control/orders.h"

#include <glog/logging.h>

#include <array>

#include "base/clock.h"
#include "base/host.h"
#include "base/status.h"
#include "base/text.h"
#include "command/polled.h"
#include "control/skip_order.h"
#include "health/survey.h"
#include "outbox/event_name.h"
#include "relay/continuity.h"

namespace walpost::control {
namespace {

constexpr absl::Duration kObedienceTime = absl::Seconds(3);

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
  RETURN_IF_ERROR(connections.Write(order));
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
  RETURN_IF_ERROR(survey.server.status());
  ControlRecord order;
  ASSIGN_OR_RETURN(
      *order.mutable_skip(),
      DraftSkipOrder(connections, survey.standing(), id,
                     survey.active() == nullptr ? "" : survey.active()->status.halted_event()));
  order.mutable_skip()->set_reason(Printable(reason));
  order.mutable_skip()->set_by(Operator());
  return Give(connections, survey, "skipped", order, [&](const report::RelayStatus& relay) {
    return relay.events_skipped() > survey.active()->status.events_skipped();
  });
}

absl::StatusOr<report::OrderReport> Decide(Connections& connections, uint32_t oid,
                                           const std::optional<std::string>& outbox) {
  RETURN_IF_ERROR(RequireWalSource(connections.config()));
  ASSIGN_OR_RETURN(const health::Survey survey, FindRelay(connections));
  ControlRecord order;
  order.mutable_decision()->set_oid(oid);
  order.mutable_decision()->set_by(Operator());
  if (outbox != "") {
    ASSIGN_OR_RETURN(std::vector<postgres::OutboxTable> tables, connections.Tables());
    std::erase_if(tables, [&](const postgres::OutboxTable& table) {
      return outbox && !outbox::IdAfterTable(*outbox + "/", table.Display());
    });
    if (tables.size() != 1) {
      return ConfigError("%s", outbox ? "table " + Quoted(*outbox) + " is no outbox"
                                      : "there are several outboxes")
          .Hint("Name the one that the table was part of with --part-of.");
    }
    order.mutable_decision()->set_outbox(tables.front().Display());
  }
  return Give(connections, survey, "decided", order,
              [](const report::RelayStatus& relay) { return relay.state() != "halted"; });
}

}  // namespace walpost::control
