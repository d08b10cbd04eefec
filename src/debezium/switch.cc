#include "debezium/switch.h"

#include "base/clock.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "postgres/inspect.h"
#include "relay/continuity.h"
#include "setup/slots.h"

namespace walpost::debezium {

bool IsLive(const StreamFacts& stream) {
  return stream.control.checkpoint && !stream.control.checkpoint->retired();
}

absl::StatusOr<Switch> Switch::Begin(Connections& connections, const SwitchOptions& options) {
  RETURN_IF_ERROR(RequireKafka(connections.config()));
  ASSIGN_OR_RETURN(Connector connector,
                   Connector::Find(connections.config(), options.connect_url, connections.stop()));
  Switch begun(connections, options, std::move(connector));
  RETURN_IF_ERROR(connections.LockSlot());
  ASSIGN_OR_RETURN(begun.stream_, connections.ReadStream());
  const relay::ServerFacts& server = begun.stream_.server;
  if (!server.slot && !IsLive(begun.stream_)) {
    return ConfigError("replication slot %s does not exist", Quoted(server.origin.slot()))
        .Hint("Set postgres.slot to the connector's slot.name; walpost slot list shows them all.");
  }
  RETURN_IF_ERROR(
      relay::JudgeContinuity(server, server.slot ? std::nullopt : begun.stream_.control.checkpoint)
          .status());
  ASSIGN_OR_RETURN(begun.holder_, begun.ReadHolder());
  return begun;
}

absl::StatusOr<Switch::Holder> Switch::ReadHolder() const {
  ASSIGN_OR_RETURN(const report::Slot slot, setup::SlotStatus(*connections_));
  if (!slot.active()) return Holder::kNobody;
  return slot.holder().starts_with("Debezium") ? Holder::kDebezium : Holder::kOther;
}

absl::Status Switch::Confirm(const std::string& consequence) const {
  if (options_->confirm(consequence)) return absl::OkStatus();
  return Failure("called off; nothing was changed");
}

absl::Status Switch::Await(const std::string& what,
                           const std::function<absl::StatusOr<bool>()>& done) const {
  const absl::Time start = MonotonicNow();
  const absl::StatusOr<bool> finished =
      walpost::Await(connections_->stop(), options_->timeout, done);
  if (finished.value_or(!connections_->stop().raised())) return finished.status();
  return Failure("stopped waiting for %s after %s", what, HumanDuration(MonotonicNow() - start))
      .Hint("The slot keeps every event meanwhile. Run this command again to carry on.");
}

absl::Status Switch::StopConnector() const {
  ASSIGN_OR_RETURN(const Connector::State before, connector_.ReadState());
  if (before.stopped) return absl::OkStatus();
  RETURN_IF_ERROR(connector_.api()->Call("PUT", "/stop").status());
  return Await(connector_.Display() + " to stop", [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const Connector::State state, connector_.ReadState());
    return state.stopped;
  });
}

absl::Status Switch::Peek(const LastDelivered& after, const Watch& watch,
                          const std::function<bool(const postgres::PeekedEvent&)>& visit) const {
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections_->Mapper());
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections_->Postgres());
  ASSIGN_OR_RETURN(const Lsn end, postgres::CaughtUpPosition(*connection));
  postgres::WalSource source([&] { return connections_->config(); }, *mapper, connections_->stop(),
                             postgres::WalSource::Slot::kCopy);
  ASSIGN_OR_RETURN(const bool open, source.Open());
  if (!open) return Failure("the slot was dropped or invalidated a moment ago");
  source.Recall(stream_.control);
  const auto with_frame = [&](const relay::Item& item, relay::Position position) {
    return watch(item, position, source.frame());
  };
  return postgres::PeekEvents(source, {.after = after, .until = end, .watch = with_frame},
                              connections_->stop(), visit);
}

absl::StatusOr<report::SwitchReport> Switch::Finish(report::SwitchReport report) const {
  ASSIGN_OR_RETURN(const report::Slot slot, setup::SlotStatus(*connections_));
  report.set_connector(connector_.facts().connector());
  report.set_slot(slot.name());
  report.set_confirmed_lsn(slot.confirmed_lsn());
  return report;
}

}  // namespace walpost::debezium
