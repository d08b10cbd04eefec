#pragma once

#include "command/wiring.h"
#include "config/loader.h"
#include "outbox/mapper.h"
#include "relay/control_link.h"

// The one place that knows which publishers and control stores there are.
namespace walpost::service {

const Wiring& RealWiring();

absl::StatusOr<std::unique_ptr<config::Loader>> ReadConfig(const config::Sources& sources);
absl::StatusOr<std::unique_ptr<outbox::Mapper>> MakeMapper(const Config& config);

// The relay's way out. With exactly_once, the two share a transaction.
struct Outlet {
  std::unique_ptr<relay::Publisher> publisher;
  std::unique_ptr<relay::ControlLink> store;
};

Outlet MakeOutlet(const Config& config, const ConfigProvider& provider, const Wakeup& wakeup);

}  // namespace walpost::service
