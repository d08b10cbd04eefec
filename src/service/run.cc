#include "service/run.h"

#include <glog/logging.h>

#include <array>

#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "config/duration.h"
#include "coverage/audit.h"
#include "health/monitor.h"
#include "kafka/client.h"
#include "postgres/wal/wal_source.h"
#include "quarantine/worker.h"
#include "relay/relay.h"
#include "retention/marker.h"
#include "retention/retention.h"
#include "service/run_poller.h"
#include "service/server_watch.h"
#include "service/wiring.h"
#include "setup/init.h"

namespace walpost::service {
namespace {

relay::Options RelayOptions(const DeliveryConfig& delivery, const RunOptions& options) {
  return {.exactly_once = delivery.guarantee() == DeliveryConfig::EXACTLY_ONCE,
          .buffer_bytes = delivery.buffer(),
          .shutdown_timeout = config::ToDuration(delivery.shutdown_timeout()),
          .max_blocked_keys = delivery.on_undeliverable() == DeliveryConfig::QUARANTINE
                                  ? delivery.max_blocked_keys()
                                  : 0,
          .ends_by_itself = options.until_caught_up};
}

// As the relay does, this waits for servers that are not up yet.
absl::Status Init(const ConfigProvider& provider, const RunOptions& options, const StopFlag& stop) {
  const auto init = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Config config, provider());
    Connections connections(std::move(config), RealWiring(), stop);
    ASSIGN_OR_RETURN(
        const report::InitReport report,
        setup::Init(connections, {.create_table = options.create_table, .revive = false}));
    for (const std::string& step : report.steps()) LOG(INFO) << "done: " << step;
    for (const std::string& note : report.notes()) LOG(WARNING) << note;
    return absl::OkStatus();
  };
  const absl::Status status = Retry(stop, init, [](const absl::Status& failure, bool is_new) {
    LOG_IF(WARNING, is_new && Outage.Is(failure)) << "retrying: " << OneLine(failure);
    return Outage.Is(failure);
  });
  return Outage.Is(status) ? absl::OkStatus() : status;
}

absl::Status RunRelay(const ConfigProvider& provider, const RunOptions& options,
                      const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider());
  ASSIGN_OR_RETURN(const std::unique_ptr<outbox::Mapper> mapper, MakeMapper(config));
  // A standby would otherwise learn of a mistake in these settings only when it is needed.
  RETURN_IF_ERROR(kafka::Client::Open(config.kafka(), kafka::Client::Role::kAdmin).status());
  LOG(INFO) << "starting relay " << Quoted(config.name()) << ", walpost " << Version();

  ASSIGN_OR_RETURN(const std::unique_ptr<health::Monitor> monitor,
                   health::Monitor::Start(provider, *mapper));
  const Wakeup wakeup;
  postgres::WalSource source(provider, *mapper, stop);
  const Outlet outlet = MakeOutlet(config, provider, wakeup);
  quarantine::QuarantineWorker quarantine(provider, wakeup);
  relay::Relay relay(RelayOptions(config.delivery(), options), source, *outlet.publisher,
                     *outlet.store, quarantine, SystemClock());
  ServerWatch watch(provider, *mapper, options.until_caught_up, wakeup);

  std::optional<coverage::Audit> audit;
  absl::Status uncovered;
  while (true) {
    wakeup.Clear();
    if (stop.raised()) relay.Stop();
    if (const std::optional<ServerWatch::Look> look = watch.Take()) {
      if (look->target) relay.StopAt(*look->target);
      relay.Observe(look->server);
      monitor->Observe(look->server);
      if (audit && look->server.ok()) audit->Observe(*look->server);
    }
    relay.Step();
    if (relay.start() == nullptr) {
      audit.reset();
    } else {
      if (!audit)
        audit.emplace(provider, RealWiring(), *relay.start(), relay.progress().receipts.ok(),
                      wakeup);
      if (source.TakeAnnounced()) audit->NoteAnnouncement();
      const coverage::Audit::Verdict verdict = audit->verdict();
      if (verdict.problem != uncovered) monitor->ObserveCoverage(uncovered = verdict.problem);
      // A step must follow any change to these, or the relay would sleep on its old deadline.
      if (relay.Restrain(audit->Turn(relay.progress()), !verdict.settled)) wakeup.Notify();
    }
    monitor->Publish(relay.progress());
    if (relay.outcome()) break;
    if (const absl::Time deadline = relay.deadline(); deadline != absl::InfinitePast()) {
      source.Wait(relay.reading(), std::array{wakeup.fd(), stop.raised() ? -1 : stop.fd()},
                  deadline);
    }
  }
  const relay::Progress& progress = relay.progress();
  LOG_IF(INFO, progress.confirmed) << "stopped at " << progress.confirmed
                                   << "; events delivered: " << HumanCount(progress.delivered);
  if (relay.outcome()->ok() && options.until_caught_up && stop.raised())
    return Failure("interrupted before catching up");
  RETURN_IF_ERROR(*relay.outcome());
  return options.until_caught_up ? uncovered : absl::OkStatus();
}

}  // namespace

absl::Status Run(const ConfigProvider& provider, const RunOptions& options, const StopFlag& stop) {
  if (options.init) RETURN_IF_ERROR(Init(provider, options, stop));
  ASSIGN_OR_RETURN(Config config, provider());
  ASSIGN_OR_RETURN(const std::unique_ptr<Worker> pruning,
                   retention::StartRetention(provider, RealWiring()));
  if (config.source() == Config::POLL) return RunPoller(provider, options, stop);
  if (!options.until_caught_up) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Worker> marking,
                     retention::StartMarker(provider, RealWiring()));
    return RunRelay(provider, options, stop);
  }
  RETURN_IF_ERROR(RunRelay(provider, options, stop));
  if (config.outbox().columns().sent().empty()) return absl::OkStatus();
  Connections connections(std::move(config), RealWiring(), stop);
  return WithContext(retention::Marker(connections).Round(),
                     "the events are delivered, but not marked as sent");
}

}  // namespace walpost::service
