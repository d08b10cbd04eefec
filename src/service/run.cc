#include "service/run.h"

#include <glog/logging.h>

#include <array>

#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "config/control.h"
#include "config/duration.h"
#include "health/monitor.h"
#include "kafka/client.h"
#include "relay/relay.h"
#include "retention/marker.h"
#include "retention/retention.h"
#include "service/feed.h"
#include "service/wiring.h"
#include "setup/init.h"

namespace walpost::service {
namespace {

relay::Options RelayOptions(const Config& config, const RunOptions& options) {
  const DeliveryConfig& delivery = config.delivery();
  return {.destination = RealWiring().destination(config).name,
          .exactly_once = delivery.guarantee() == DeliveryConfig::EXACTLY_ONCE,
          .buffer_bytes = delivery.buffer(),
          .shutdown_timeout = config::ToDuration(delivery.shutdown_timeout()),
          .max_blocked_keys = delivery.on_undeliverable() == DeliveryConfig::QUARANTINE
                                  ? delivery.max_blocked_keys()
                                  : 0,
          // Only Debezium leaves a slot to be adopted, and it sends to Kafka.
          .adopts_slot = config::SendsToKafka(config),
          .store_writes_wal = config::StoresInPostgres(config),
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
  if (config::SendsToKafka(config))
    RETURN_IF_ERROR(kafka::Client::Open(config.kafka(), kafka::Client::Role::kAdmin).status());
  LOG(INFO) << "starting relay " << Quoted(config.name()) << ", walpost " << Version();

  ASSIGN_OR_RETURN(const std::unique_ptr<health::Monitor> monitor,
                   health::Monitor::Start(provider, *mapper, RealWiring()));
  const Wakeup wakeup;
  const Outlet outlet = MakeOutlet(config, provider, wakeup);
  const bool polls = config.source() == Config::POLL;
  const std::unique_ptr<Feed> feed = (polls ? MakePollFeed : MakeWalFeed)(
      {provider, *mapper, *outlet.store, *monitor, wakeup, stop, options.until_caught_up});
  relay::Relay relay(RelayOptions(config, options), feed->source(), *outlet.publisher,
                     feed->store(), feed->quarantine(), SystemClock());
  while (true) {
    wakeup.Clear();
    if (stop.raised()) relay.Stop();
    feed->Step(relay);
    if (relay.outcome()) break;
    if (relay.deadline() != absl::InfinitePast())
      feed->Wait(relay, std::array{wakeup.fd(), stop.raised() ? -1 : stop.fd()});
  }
  const relay::Progress& progress = relay.progress();
  LOG_IF(INFO, progress.confirmed)
      << "stopped" << (polls ? "" : " at " + progress.confirmed.ToString())
      << "; events delivered: " << HumanCount(progress.delivered);
  if (relay.outcome()->ok() && options.until_caught_up && stop.raised())
    return Failure("interrupted before catching up");
  RETURN_IF_ERROR(*relay.outcome());
  return options.until_caught_up ? feed->shortfall() : absl::OkStatus();
}

}  // namespace

absl::Status Run(const ConfigProvider& provider, const RunOptions& options, const StopFlag& stop) {
  if (options.init) RETURN_IF_ERROR(Init(provider, options, stop));
  ASSIGN_OR_RETURN(Config config, provider());
  ASSIGN_OR_RETURN(const std::unique_ptr<Worker> pruning,
                   retention::StartRetention(provider, RealWiring()));
  if (!options.until_caught_up) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Worker> marking,
                     retention::StartMarker(provider, RealWiring()));
    return RunRelay(provider, options, stop);
  }
  RETURN_IF_ERROR(RunRelay(provider, options, stop));
  if (config.outbox().columns().sent().empty() || config.source() == Config::POLL)
    return absl::OkStatus();
  Connections connections(std::move(config), RealWiring(), stop);
  return WithContext(retention::Marker(connections).Round(),
                     "the events are delivered, but not marked as sent");
}

}  // namespace walpost::service
