#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "relay/control_state.h"
#include "walpost/receipts.pb.h"

namespace walpost::relay {

struct Opened {
  uint64_t generation = 0;  // Above that of any relay that held the slot before.
  ControlState control;
  absl::Status receipts;  // Why none can be stored, if so.
};

struct ControlNews {
  bool checkpoint_stored = false;
  std::optional<ControlState> control;  // If more than the checkpoint changed.
  bool receipts_allowed = false;        // They were not when the link was opened.
  absl::Status failure;
};

// The ControlStore as the relay's thread uses it: no call blocks. After an error the caller closes
// it, and may open it again; nothing from before a Close is reported after it.
class ControlLink {
 public:
  enum class Role : uint8_t {
    kRead,      // Reads it once.
    kFollow,    // Also reports new orders.
    kTakeOver,  // Also claims a generation first, and so may store.
  };

  virtual ~ControlLink() = default;

  // Starts to read the store.
  virtual void Open(Role role) = 0;
  // Empty until that has ended.
  virtual absl::StatusOr<std::optional<Opened>> PollOpen() = 0;
  // One at a time. The receipts are stored no later than the checkpoint. With transactions, this
  // commits both together with all that was published: every record must be acknowledged before,
  // and none sent until the checkpoint is stored.
  virtual void Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) = 0;
  // Adds to `news`.
  virtual void Poll(ControlNews& news) = 0;
  virtual void Close() = 0;
};

}  // namespace walpost::relay
