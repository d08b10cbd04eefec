#include "service/wiring.h"

#include "debezium/import/translate.h"
#include "kafka/config_checks.h"
#include "kafka/publisher.h"
#include "kafka/store.h"
#include "kafka/topic_names.h"
#include "kafka/transaction_link.h"
#include "service/control_worker.h"

namespace walpost::service {
namespace {

std::unique_ptr<relay::Publisher> MakePublisher(const ConfigProvider& provider,
                                                const Wakeup& wakeup) {
  return std::make_unique<kafka::Publisher>(provider, wakeup);
}

}  // namespace

const Wiring& RealWiring() {
  static constexpr Wiring kWiring = {MakePublisher, kafka::EventTopicRules, kafka::Store::Open};
  return kWiring;
}

absl::StatusOr<std::unique_ptr<config::Loader>> ReadConfig(const config::Sources& sources) {
  return config::Loader::Read(sources, {debezium::ReadDeployment, kafka::CheckConfig});
}

absl::StatusOr<std::unique_ptr<outbox::Mapper>> MakeMapper(const Config& config) {
  return outbox::Mapper::Create(config, RealWiring().topic_rules(config));
}

Outlet MakeOutlet(const Config& config, const ConfigProvider& provider, const Wakeup& wakeup) {
  auto worker = std::make_unique<ControlWorker>(provider, RealWiring(), wakeup);
  if (config.delivery().guarantee() != DeliveryConfig::EXACTLY_ONCE)
    return {MakePublisher(provider, wakeup), std::move(worker)};
  auto publisher = std::make_unique<kafka::Publisher>(provider, wakeup, /*transactional=*/true);
  auto link = std::make_unique<kafka::TransactionLink>(config, *publisher, std::move(worker));
  return {std::move(publisher), std::move(link)};
}

}  // namespace walpost::service
