#include "receipts/horizon.h"

#include <algorithm>

#include "kafka/history.h"

namespace walpost::receipts {
namespace {

// Transactions take their ids in only roughly the order in which they commit.
constexpr absl::Duration kOverlap = absl::Seconds(1);

}  // namespace

void Horizon::See(absl::Time stamped, int32_t row_transactions) {
  if (time == absl::InfiniteFuture()) time = stamped;
  if (transactions == kNoRow || stamped <= time + kOverlap)
    transactions = std::min(transactions, row_transactions);
}

bool Horizon::Precedes(const RowAge& age) const {
  // A row is created before it is sent, and Kafka's stamps are cut to milliseconds.
  if (age.created) return *age.created >= time + absl::Milliseconds(1);
  return transactions != kNoRow && age.transactions < transactions;
}

bool MayHaveExpired(const outbox::Record& record, const RowAge& age,
                    std::span<const Horizon> partitions) {
  const std::optional<int> own = kafka::PartitionOf(record, partitions.size());
  if (own && partitions[*own].Precedes(age)) return false;
  // Before its own partition began, the topic may have had fewer, and the key another.
  return std::ranges::any_of(partitions, [&](const Horizon& horizon) {
    return horizon.truncated && !horizon.Precedes(age);
  });
}

}  // namespace walpost::receipts
