#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "base/worker.h"
#include "command/wiring.h"
#include "relay/control_link.h"

namespace walpost::service {

// Any control store, on a thread of its own, which notifies `wakeup`.
class ControlWorker final : public relay::ControlLink {
 public:
  ControlWorker(ConfigProvider provider, const Wiring& wiring, const Wakeup& wakeup)
      : provider_(std::move(provider)),
        wiring_(wiring),
        opened_(wakeup),
        stored_(wakeup),
        control_(wakeup),
        ended_(wakeup) {}
  ~ControlWorker() override { Close(); }

  void Open(Role role) override;
  absl::StatusOr<std::optional<relay::Opened>> PollOpen() override;
  void Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) override;
  void Poll(relay::ControlNews& news) override;
  void Close() override;

 private:
  struct Request {
    ControlRecord checkpoint;
    std::vector<ReceiptBatch> receipts;
  };

  absl::Status Run(Role role, const StopFlag& stop);
  absl::StatusOr<relay::Opened> TakeOver(relay::ControlStore& store);
  absl::Status Serve(relay::ControlStore& store, bool receipts_refused, const StopFlag& stop);

  const ConfigProvider provider_;
  const Wiring& wiring_;
  int receipts_outages_ = 0;
  Wakeup work_;
  Mailbox<Request> requests_{work_};
  Mailbox<absl::StatusOr<relay::Opened>> opened_;
  Mailbox<bool> stored_;
  Mailbox<relay::ControlState> control_;
  Mailbox<absl::Status> ended_;
  std::atomic<bool> receipts_allowed_ = false;
  std::optional<Worker> worker_;
};

}  // namespace walpost::service
