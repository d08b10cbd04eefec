#pragma once

#include <optional>

#include "base/worker.h"
#include "config/provider.h"
#include "outbox/mapper.h"
#include "postgres/marked_table.h"
#include "relay/control_state.h"

namespace walpost::polling {

// Looks at the whole of the outbox from a side connection, since other pollers' rows count too.
class UnsentWatch {
 public:
  struct Look {
    std::optional<absl::Time> oldest;
    bool caught_up = false;  // No row waits that was committed before the first look.
  };

  UnsentWatch(ConfigProvider provider, const outbox::Mapper& mapper, bool until_caught_up,
              const Wakeup& wakeup);

  void Obey(relay::Orders orders) { new_orders_.Put(std::move(orders)); }
  std::optional<Look> Take() { return looks_.Take(); }

 private:
  absl::Status WatchOneConnection(const StopFlag& stop);

  const ConfigProvider provider_;
  const outbox::Mapper& mapper_;
  const bool until_caught_up_;
  std::optional<postgres::Cutoff> cutoff_;
  relay::Orders orders_;
  Wakeup ordered_;
  Mailbox<relay::Orders> new_orders_{ordered_};
  Mailbox<Look> looks_;
  Worker worker_;
};

}  // namespace walpost::polling
