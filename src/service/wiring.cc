#include "service/wiring.h"

#include "config/control.h"
#include "debezium/import/translate.h"
#include "kafka/config_checks.h"
#include "kafka/publisher.h"
#include "kafka/store.h"
#include "kafka/topic_names.h"
#include "kafka/transaction_link.h"
#include "postgres/control/store.h"
#include "service/control_worker.h"
#include "stdout/publisher.h"

namespace walpost::service {
namespace {

const Destination& DestinationOf(const Config& config) {
  // Standard output stands in for Kafka, so it refuses the topics that Kafka would.
  static const std::map<Config::Destination, Destination> kDestinations = {
      {Config::KAFKA, {"Kafka", kafka::Publisher::Make, kafka::EventTopicRules}},
      {Config::STDOUT,
       {"standard output", standard_output::Publisher::Make, kafka::EventTopicRules}},
  };
  return kDestinations.at(config.destination());
}

absl::StatusOr<std::unique_ptr<relay::ControlStore>> OpenStore(const Config& config,
                                                               const StopFlag& stop,
                                                               absl::Duration timeout) {
  const auto open = config::StoresInPostgres(config) ? postgres::Store::Open : kafka::Store::Open;
  return open(config, stop, timeout);
}

}  // namespace

const Wiring& RealWiring() {
  static constexpr Wiring kWiring = {DestinationOf, OpenStore};
  return kWiring;
}

absl::StatusOr<std::unique_ptr<config::Loader>> ReadConfig(const config::Sources& sources) {
  return config::Loader::Read(sources, {debezium::ReadDeployment, kafka::CheckConfig});
}

absl::StatusOr<std::unique_ptr<outbox::Mapper>> MakeMapper(const Config& config) {
  return outbox::Mapper::Create(config, DestinationOf(config).topic_rules(config));
}

Outlet MakeOutlet(const Config& config, const ConfigProvider& provider, const Wakeup& wakeup) {
  auto worker = std::make_unique<ControlWorker>(provider, RealWiring(), wakeup);
  if (config.delivery().guarantee() != DeliveryConfig::EXACTLY_ONCE)
    return {DestinationOf(config).publisher(provider, wakeup), std::move(worker)};
  auto publisher = std::make_unique<kafka::Publisher>(provider, wakeup, /*transactional=*/true);
  auto link = std::make_unique<kafka::TransactionLink>(config, *publisher, std::move(worker));
  return {std::move(publisher), std::move(link)};
}

}  // namespace walpost::service
