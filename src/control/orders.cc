#include "control/orders.h"

#include <glog/logging.h>

#include "base/host.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "control/skip_order.h"
#include "health/status_facts.h"
#include "outbox/event_name.h"
#include "relay/continuity.h"

namespace walpost::control {
namespace {

constexpr absl::Duration kObedienceTime = absl::Seconds(3);

// An order needs only the control store. But under a mistaken name, it would seem to work and reach
// nobody.
absl::StatusOr<health::StatusFacts> FindRelay(Connections& connections) {
  health::StatusFacts observed = health::GatherStatusFacts(connections);
  RETURN_IF_ERROR(observed.control.status());
  if (observed.control->checkpoint || !observed.relays.empty()) return observed;
  RETURN_IF_ERROR(observed.server.status());
  if (connections.config().source() == Config::POLL) return observed;
  RETURN_IF_ERROR(relay::JudgeHistory(*observed.server, std::nullopt).status());
  return ConfigError("no relay is named %s", Quoted(connections.config().name()))
      .Detail("The slot exists, but there is no checkpoint under that name.")
      .Hint(
          "Give the relay's own file with --config, or its name with --set name=NAME. For a slot "
          "that walpost has not streamed from yet, run walpost init first.");
}

absl::StatusOr<report::OrderReport> Give(
    Connections& connections, const health::StatusFacts& observed, const char* name,
    const ControlRecord& order, const std::function<bool(const report::RelayStatus&)>& obeyed) {
  RETURN_IF_ERROR(connections.Write(order));
  report::OrderReport report;
  report.set_name(connections.config().name());
  report.set_order(name);
  report.set_event_id(Printable(order.skip().event_id()));
  if (observed.active() == nullptr) return report;
  const auto look = [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const auto relays, health::AskRelays(connections));
    if (relays.empty() || relays.front().silent) return Failure("no relay answers");
    return obeyed(relays.front().status);
  };
  report.set_obeyed(Await(connections.stop(), kObedienceTime, look).value_or(false));
  return report;
}

}  // namespace

absl::StatusOr<report::OrderReport> SetPaused(Connections& connections, bool paused,
                                              const std::string& reason) {
  ASSIGN_OR_RETURN(const health::StatusFacts observed, FindRelay(connections));
  ControlRecord order;
  order.mutable_pause()->set_paused(paused);
  order.mutable_pause()->set_reason(Printable(reason));
  order.mutable_pause()->set_by(Operator());
  return Give(
      connections, observed, paused ? "paused" : "resumed", order,
      [&](const report::RelayStatus& relay) { return (relay.state() == "paused") == paused; });
}

absl::StatusOr<report::OrderReport> Skip(Connections& connections, const std::string& id,
                                         const std::string& reason) {
  ASSIGN_OR_RETURN(const health::StatusFacts observed, FindRelay(connections));
  RETURN_IF_ERROR(observed.server.status());
  ControlRecord order;
  ASSIGN_OR_RETURN(
      *order.mutable_skip(),
      DraftSkipOrder(connections, observed.stream(), id,
                     observed.active() == nullptr ? "" : observed.active()->status.halted_event()));
  order.mutable_skip()->set_reason(Printable(reason));
  order.mutable_skip()->set_by(Operator());
  return Give(connections, observed, "skipped", order, [&](const report::RelayStatus& relay) {
    return relay.events_skipped() > observed.active()->status.events_skipped();
  });
}

absl::StatusOr<report::OrderReport> Decide(Connections& connections, uint32_t oid,
                                           const std::optional<std::string>& outbox) {
  RETURN_IF_ERROR(RequireWalSource(connections.config()));
  ASSIGN_OR_RETURN(const health::StatusFacts observed, FindRelay(connections));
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
  return Give(connections, observed, "decided", order,
              [](const report::RelayStatus& relay) { return relay.state() != "halted"; });
}

}  // namespace walpost::control
