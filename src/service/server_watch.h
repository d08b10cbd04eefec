#pragma once

#include <optional>

#include "base/worker.h"
#include "config/provider.h"
#include "outbox/mapper.h"
#include "postgres/connection.h"
#include "relay/facts.h"

namespace walpost::service {

// Looks at the slot and the publication from a side connection, since a change to either sends
// nothing down the stream. It also learns at once when the server begins to shut down.
class ServerWatch {
 public:
  struct Look {
    absl::StatusOr<relay::ServerFacts> server;
    // With `find_target`: all that was committed before the first look commits before this.
    std::optional<Lsn> target;
  };

  ServerWatch(ConfigProvider config, const outbox::Mapper& mapper, bool find_target,
              const Wakeup& wakeup)
      : provider_(std::move(config)),
        mapper_(mapper),
        find_target_(find_target),
        looks_(wakeup),
        worker_([this](const StopFlag& stop) { Run(stop); }) {}

  std::optional<Look> Take() { return looks_.Take(); }

 private:
  void Run(const StopFlag& stop);
  absl::Status WatchOneConnection(const StopFlag& stop);

  const ConfigProvider provider_;
  const outbox::Mapper& mapper_;
  const bool find_target_;
  std::optional<Lsn> target_;
  Mailbox<Look> looks_;
  Worker worker_;
};

}  // namespace walpost::service
