#include "service/control_worker.h"

#include "base/clock.h"
#include "base/status.h"
#include "walpost/config.pb.h"

namespace walpost::service {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(10);
constexpr absl::Duration kTidyingInterval = absl::Minutes(1);
constexpr absl::Duration kReceiptsRetryInterval = absl::Seconds(10);
// A store that takes checkpoints, yet fails this often in a row to take receipts, is not just
// having a bad moment.
constexpr int kMostReceiptsOutages = 3;

// Whether a write is worth waiting for is for the relay to say, which has records in flight to
// think of.
template <typename Write>
absl::Status Persist(const StopFlag& stop, Write write) {
  while (true) {
    const absl::Time began = MonotonicNow();
    absl::Status status = write();
    if (!Outage.Is(status) || stop.raised() || MonotonicNow() - began < kTimeout) return status;
  }
}

}  // namespace

void ControlWorker::Open(Role role) {
  worker_.emplace([this, role](const StopFlag& stop) {
    if (absl::Status status = Run(role, stop); !status.ok()) opened_.Put(std::move(status));
  });
}

absl::StatusOr<relay::Opened> ControlWorker::TakeOver(relay::ControlStore& store) {
  relay::Opened opened;
  ASSIGN_OR_RETURN(opened.generation, store.Claim());
  ASSIGN_OR_RETURN(opened.control, store.Read());
  opened.receipts = store.PrepareReceipts();
  receipts_outages_ = Outage.Is(opened.receipts) ? receipts_outages_ + 1 : 0;
  if (receipts_outages_ > 0 && receipts_outages_ < kMostReceiptsOutages) return opened.receipts;
  return opened;
}

absl::Status ControlWorker::Run(Role role, const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider_());
  ASSIGN_OR_RETURN(const std::unique_ptr<relay::ControlStore> store,
                   wiring_.store(config, stop, kTimeout));
  relay::Opened opened;
  if (role == Role::kTakeOver) {
    ASSIGN_OR_RETURN(opened, TakeOver(*store));
  } else {
    ASSIGN_OR_RETURN(opened.control, store->Read());
  }
  opened_.Put(opened);
  if (role == Role::kRead) return absl::OkStatus();
  absl::Status failure = role == Role::kTakeOver ? store->Tidy() : absl::OkStatus();
  if (failure.ok()) failure = Serve(*store, !opened.receipts.ok(), stop);
  if (!failure.ok()) ended_.Put(std::move(failure));
  return absl::OkStatus();
}

absl::Status ControlWorker::Serve(relay::ControlStore& store, bool receipts_refused,
                                  const StopFlag& stop) {
  absl::Time next_tidying = MonotonicNow() + kTidyingInterval;
  for (absl::Time next_try = MonotonicNow() + kReceiptsRetryInterval; !stop.raised();) {
    work_.Clear();
    if (const std::optional<Request> request = requests_.Take()) {
      // A refusal is found out, and done without, when the link is next opened.
      if (const absl::Status added =
              Persist(stop, [&] { return store.AddReceipts(request->receipts); });
          !added.ok())
        return Outage("could not store receipts: %s", OneLine(added));
      RETURN_IF_ERROR(Persist(stop, [&] { return store.Write(request->checkpoint); }));
      stored_.Put(true);
      // Only after a checkpoint, so that a store which is left alone writes nothing.
      if (MonotonicNow() >= next_tidying) {
        RETURN_IF_ERROR(store.Tidy());
        next_tidying = MonotonicNow() + kTidyingInterval;
      }
    }
    if (receipts_refused && MonotonicNow() >= next_try) {
      const absl::Time began = MonotonicNow();
      receipts_allowed_ = store.PrepareReceipts().ok();
      receipts_refused = !receipts_allowed_;
      next_try = MonotonicNow() + kReceiptsRetryInterval + 50 * (MonotonicNow() - began);
    }
    absl::StatusOr<std::optional<relay::ControlState>> changed = store.Follow(work_);
    // A relay that cannot hear its orders would ignore a pause.
    if (!changed.ok()) return Outage("could not follow the orders: %s", OneLine(changed.status()));
    if (*changed) control_.Put(**std::move(changed));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<relay::Opened>> ControlWorker::PollOpen() {
  std::optional<absl::StatusOr<relay::Opened>> opened = opened_.Take();
  if (!opened) return std::optional<relay::Opened>();
  RETURN_IF_ERROR(opened->status());
  return std::optional(**std::move(opened));
}

void ControlWorker::Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) {
  Request request{.receipts = std::move(receipts)};
  *request.checkpoint.mutable_checkpoint() = checkpoint;
  requests_.Put(std::move(request));
}

void ControlWorker::Poll(relay::ControlNews& news) {
  news.checkpoint_stored |= stored_.Take().has_value();
  if (std::optional<relay::ControlState> control = control_.Take())
    news.control = std::move(control);
  if (const std::optional<absl::Status> failure = ended_.Take()) news.failure.Update(*failure);
  news.receipts_allowed = receipts_allowed_;
}

void ControlWorker::Close() {
  worker_.reset();
  requests_.Take();
  opened_.Take();
  stored_.Take();
  control_.Take();
  ended_.Take();
  receipts_allowed_ = false;
}

}  // namespace walpost::service
