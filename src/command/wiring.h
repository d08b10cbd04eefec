#pragma once

#include <memory>

#include "base/wakeup.h"
#include "config/provider.h"
#include "outbox/topic_rules.h"
#include "relay/control_store.h"
#include "relay/publisher.h"

namespace walpost {

struct Destination {
  const char* name;  // As messages call it.
  std::unique_ptr<relay::Publisher> (*publisher)(const ConfigProvider& config,
                                                 const Wakeup& wakeup);
  outbox::TopicRules (*topic_rules)(const Config& config);
};

// Gives the parts that the configuration chooses. Only `service` knows which there are.
struct Wiring {
  const Destination& (*destination)(const Config& config);
  absl::StatusOr<std::unique_ptr<relay::ControlStore>> (*store)(const Config& config,
                                                                const StopFlag& stop,
                                                                absl::Duration timeout);
};

}  // namespace walpost
