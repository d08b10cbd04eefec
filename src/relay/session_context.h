#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "relay/control_link.h"
#include "relay/options.h"
#include "relay/progress.h"
#include "relay/publisher.h"
#include "relay/quarantine_store.h"
#include "relay/refusals.h"
#include "relay/source.h"
#include "relay/transaction_window.h"

namespace walpost::relay {

// What every session of a relay works with, and what it hands on to the next.
struct SessionContext {
  struct Halt {
    Position position;
    absl::Status reason;
    std::string event;  // The id that `skip` takes.
  };

  bool paused() const { return control.orders.pause.has_value(); }

  const Options options;
  Source& source;
  Publisher& publisher;
  ControlLink& store;
  QuarantineStore& quarantine;
  const Clock& clock;
  const bool polls = source.polls();
  Progress progress;
  ControlState control;
  std::optional<Position> barrier;  // No event from here on is sent.
  TransactionWindow window{options.buffer_bytes};
  Refusals refusals;
  std::optional<Halt> halt;
  // How long the server may stay silent. It grows each time that it runs out, since an older
  // server says nothing while it filters a huge transaction.
  absl::Duration patience = absl::Seconds(30);
};

}  // namespace walpost::relay
