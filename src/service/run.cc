#include "service/run.h"

#include <glog/logging.h>

#include <array>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "config/duration.h"
#include "health/monitor.h"
#include "kafka/kafka_sink.h"
#include "postgres/wal/wal_source.h"
#include "quarantine/worker.h"
#include "relay/relay.h"
#include "service/server_watch.h"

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

}  // namespace

absl::Status RunRelay(const ConfigProvider& provider, const RunOptions& options,
                      const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider());
  ASSIGN_OR_RETURN(const std::unique_ptr<outbox::Mapper> mapper, outbox::Mapper::Create(config));
  // A standby would otherwise learn of a mistake in these settings only when it is needed.
  RETURN_IF_ERROR(kafka::Client::Open(config.kafka(), kafka::Client::Role::kAdmin).status());
  LOG(INFO) << "starting relay " << Quoted(config.name()) << ", walpost " << Version();

  ASSIGN_OR_RETURN(const std::unique_ptr<health::Monitor> monitor,
                   health::Monitor::Start(provider, *mapper));
  const Wakeup wakeup;
  postgres::WalSource source(provider, *mapper, stop);
  kafka::KafkaSink sink(provider, wakeup);
  quarantine::QuarantineWorker quarantine(provider, wakeup);
  relay::Relay relay(RelayOptions(config.delivery(), options), source, sink, quarantine,
                     SystemClock());
  ServerWatch watch(provider, *mapper, options.until_caught_up, wakeup);

  while (true) {
    wakeup.Clear();
    if (stop.raised()) relay.Stop();
    if (const std::optional<ServerWatch::Sight> sight = watch.Take()) {
      if (sight->target) relay.StopAt(*sight->target);
      relay.Observe(sight->server);
      monitor->Observe(sight->server);
    }
    relay.Step();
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
  return *relay.outcome();
}

}  // namespace walpost::service
