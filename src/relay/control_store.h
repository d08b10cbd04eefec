#pragma once

#include <functional>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "base/wakeup.h"
#include "relay/control_state.h"
#include "walpost/receipts.pb.h"

namespace walpost::relay {

// Which receipts a reader needs. It may be shown others too.
struct ReceiptQuery {
  // Of rows created in this range, in microseconds since 1970.
  int64_t oldest_us = std::numeric_limits<int64_t>::min();
  int64_t newest_us = std::numeric_limits<int64_t>::max();
  // Batches stored from then on are shown first, and earlier ones only if `thorough`.
  absl::Time likely_after = absl::InfinitePast();
  bool thorough = true;
};

// Where one relay's checkpoint, generations, orders and receipts are kept. Every call blocks, until
// its timeout or its stop flag. Used on one thread.
class ControlStore {
 public:
  virtual ~ControlStore() = default;

  // Creates what checkpoints and orders need, as every write does.
  virtual absl::Status Prepare() = 0;
  // Everything written before the call. Empty only if the store is known to hold nothing of ours.
  virtual absl::StatusOr<ControlState> Read() = 0;
  // Gives a generation above all that were claimed before. The caller must then make sure that no
  // relay has taken the slot meanwhile, before it writes a checkpoint: that relay's later ones
  // would lose to it.
  virtual absl::StatusOr<uint64_t> Claim() = 0;
  virtual absl::Status Write(const ControlRecord& record) = 0;
  // Removes the checkpoints of older generations, and receipts past their time. Only a relay that
  // has claimed a generation calls it, now and then.
  virtual absl::Status Tidy() = 0;
  // Sleeps for a while, or until `interrupt` is notified. Gives the state if more than the
  // checkpoint has changed since the last Read or Follow.
  virtual absl::StatusOr<std::optional<ControlState>> Follow(const Wakeup& interrupt) = 0;
  // Asks the relay to confirm this position as soon as it has passed it. A store whose checkpoints
  // cost no WAL need not, since its relay does that anyway.
  virtual absl::Status Hurry(Lsn /*position*/) { return absl::OkStatus(); }

  // Creates what receipts need, and proves that they can be added. An AccessError or a ConfigError
  // says what an administrator must do.
  virtual absl::Status PrepareReceipts() = 0;
  virtual absl::Status AddReceipts(std::span<const ReceiptBatch> batches) = 0;
  // Shows `visit` the batches that were added before the call, until it gives false.
  virtual absl::Status ReadReceipts(const ReceiptQuery& query,
                                    const std::function<bool(const ReceiptBatch&)>& visit) = 0;
  // No batch that was added from then on has expired. InfiniteFuture if there is none.
  virtual absl::StatusOr<absl::Time> ReceiptsKeptSince() = 0;
};

}  // namespace walpost::relay
