#include "quarantine/worker.h"

#include "base/status.h"
#include "quarantine/keeper.h"
#include "walpost/config.pb.h"

namespace walpost::quarantine {

void QuarantineWorker::Submit(relay::QuarantineRequest request) {
  requests_.Put(std::move(request));
  if (worker_) return;
  worker_.emplace([this](const StopFlag& stop) {
    if (const absl::Status failure = Serve(stop); !failure.ok())
      replies_.Put(WithContext(failure, "quarantine"));
  });
}

// It never reconnects: the relay must judge another server before anything is parked there.
absl::Status QuarantineWorker::Serve(const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider_());
  ASSIGN_OR_RETURN(auto connection, postgres::Connection::Open(config.postgres(), stop));
  ASSIGN_OR_RETURN(QuarantineKeeper keeper, QuarantineKeeper::Open(connection, config));
  while (!stop.raised()) {
    work_.Clear();
    if (const std::optional<relay::QuarantineRequest> request = requests_.Take()) {
      ASSIGN_OR_RETURN(relay::QuarantineReply reply, keeper.Carry(*request));
      replies_.Put(std::move(reply));
    }
    stop.SleepUntilNotified(work_);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<relay::QuarantineReply>> QuarantineWorker::Poll() {
  std::optional<absl::StatusOr<relay::QuarantineReply>> taken = replies_.Take();
  if (!taken) return std::optional<relay::QuarantineReply>();
  ASSIGN_OR_RETURN(relay::QuarantineReply reply, *std::move(taken));
  return std::optional(std::move(reply));
}

void QuarantineWorker::Close() {
  worker_.reset();
  requests_.Take();
  replies_.Take();
}

}  // namespace walpost::quarantine
