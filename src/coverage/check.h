#pragma once

#include "command/connections.h"
#include "coverage/gate.h"

namespace walpost::coverage {

struct Checked {
  Roster roster;
  // Every row that has been committed was looked at, and dealt with unless there is a problem.
  bool complete = true;
  absl::Status problem;  // What an operator must mend.
};

// One round of a running relay's audit. It records the outbox's relations, publishes those that it
// may, holds the rows of new and changed ones against the receipts, and sends what the slot did not
// carry. An error is one to try again after.
absl::StatusOr<Checked> CheckOutbox(Connections& connections, Gate& gate, Roster::Duty first_duty);

}  // namespace walpost::coverage
