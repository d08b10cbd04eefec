#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "absl/time/time.h"
#include "outbox/record.h"

namespace walpost::receipts {

// How old a row is. Transaction ids serve as a clock where the table has none.
struct RowAge {
  std::optional<absl::Time> created;
  int32_t transactions = 0;  // age(xmin)
};

// Where a partition's surviving records begin.
struct Horizon {
  static constexpr int32_t kNoRow = std::numeric_limits<int32_t>::max();

  bool truncated = false;                    // Kafka has removed records.
  absl::Time time = absl::InfiniteFuture();  // Of the first record.
  // The age of the youngest row among the first records.
  int32_t transactions = kNoRow;

  // Takes the partition's records in order, each with the age of its row.
  void See(absl::Time stamped, int32_t row_transactions = kNoRow);
  bool Precedes(const RowAge& age) const;
};

// Whether Kafka may have removed a row's record, given the horizon of each of its topic's
// partitions. Pure.
bool MayHaveExpired(const outbox::Record& record, const RowAge& age,
                    std::span<const Horizon> partitions);

}  // namespace walpost::receipts
