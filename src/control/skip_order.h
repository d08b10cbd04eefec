#pragma once

#include <string>

#include "command/connections.h"

namespace walpost::control {

// An order that covers the one undelivered event that `typed` names, wherever it is met: in the
// stream or in its table. `halted` names the event that a relay is halted on, if any.
absl::StatusOr<SkipOrder> DraftSkipOrder(Connections& connections, const StreamFacts& stream,
                                         const std::string& typed, const std::string& halted);

}  // namespace walpost::control
