#pragma once

#include <vector>

#include "absl/status/status.h"
#include "relay/facts.h"

// The roster says which relations make up the outbox, and how their catalog entries stood when
// their rows were last held against the receipts. Pure.
namespace walpost::coverage {

// `known`, which may be null, brought up to date with the catalog. Without one, `first_duty` is
// that of every outbox.
Roster UpdateRoster(const Roster* known, const relay::ServerFacts& server, Roster::Duty first_duty,
                    int64_t receipts_since_us, absl::Time now);

struct Unchecked {
  const relay::RelationFacts* relation = nullptr;
  Roster::Duty duty = Roster::SEND_MISSING;
};

// The relations that may hold rows which the slot did not carry, other than those that it still
// does not carry.
std::vector<Unchecked> FindUnchecked(const Roster& roster, const relay::ServerFacts& server);

// Records that these have been checked as they stand.
void MarkChecked(const std::vector<Unchecked>& checked, Roster& roster);

// Has those that were checked be checked again, with this duty.
void MarkAll(Roster::Duty duty, Roster& roster);

// Names the first relation whose rows the slot does not carry, and the fix.
absl::Status FindObstacle(const relay::ServerFacts& server);

}  // namespace walpost::coverage
