#pragma once

#include <optional>

#include "base/worker.h"
#include "config/provider.h"
#include "relay/quarantine_store.h"

namespace walpost::quarantine {

// The quarantine table, on a thread and a connection of its own. Both start with the first request.
class QuarantineWorker final : public relay::QuarantineStore {
 public:
  QuarantineWorker(ConfigProvider provider, const Wakeup& wakeup)
      : provider_(std::move(provider)), requests_(work_), replies_(wakeup) {}

  void Submit(relay::QuarantineRequest request) override;
  absl::StatusOr<std::optional<relay::QuarantineReply>> Poll() override;
  void Close() override;

 private:
  absl::Status Serve(const StopFlag& stop);

  const ConfigProvider provider_;
  Wakeup work_;
  Mailbox<relay::QuarantineRequest> requests_;
  Mailbox<absl::StatusOr<relay::QuarantineReply>> replies_;
  std::optional<Worker> worker_;
};

}  // namespace walpost::quarantine
