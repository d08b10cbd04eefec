#pragma once

#include <cstdint>

#include "absl/time/time.h"
#include "receipts/event_set.h"

namespace walpost::retention {

// Which of the rows that are old enough may be deleted. Pure.
struct PruneRule {
  bool IsUnprovenButGoes(const receipts::Event& event) const {
    // A row whose receipt would still be there is known not to have been sent.
    return event.lacking() && event.created_us < unproven_before_us &&
           (event.fate == receipts::Fate::kPassedOver ||
            !receipts::IsWithinReceipts(event, receipts_begin));
  }

  bool MayGo(const receipts::Event& event) const {
    return event.delivered() || event.fate == receipts::Fate::kLeftOut || IsUnprovenButGoes(event);
  }

  // The operator has given up proof for older rows. As the created column reads.
  int64_t unproven_before_us = INT64_MIN;
  absl::Time receipts_begin = absl::InfiniteFuture();
};

}  // namespace walpost::retention
