#include "postgres/wal/lineage.h"

namespace walpost::postgres {

Ownership JudgeOwnership(const Lineage& lineage) {
  using Tie = Lineage::Tie;
  if (lineage.ancestor && lineage.may_have_joined_since) return {.undecided = true};
  if (lineage.ancestor) return {lineage.ancestor};
  if (lineage.named) return {lineage.named};
  // One of two that were swapped is the outbox only while it has the name.
  if (lineage.itself) return {lineage.name_had_other_holder ? std::nullopt : lineage.itself};
  if (lineage.recorded) {
    if (lineage.tie != Tie::kChangedBefore) return {lineage.recorded};
    // Transaction ids are only roughly in order. But leaving a parent makes the server announce a
    // relation anew, which bears them out.
    return {.undecided = !lineage.announced_before};
  }
  return {.undecided = lineage.may_be_part &&
                       (lineage.tie == Tie::kChangedSince || lineage.tie == Tie::kDropped)};
}

}  // namespace walpost::postgres
