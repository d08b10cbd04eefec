#pragma once

#include <mutex>
#include <optional>

#include "base/worker.h"
#include "config/provider.h"
#include "outbox/mapper.h"
#include "relay/polled_table.h"
#include "relay/quarantine_store.h"

namespace walpost::polling {

// The polled tables, on a thread of its own, which notifies `wakeup`. It serves the quarantine too,
// on the connection that holds the keys, so that nothing is parked by a poller that has lost them.
class TableWorker final : public relay::PolledTable {
 public:
  // The mapper's bindings are then the worker's alone. `stop` ends a wait in Open.
  TableWorker(ConfigProvider provider, outbox::Mapper& mapper, const Wakeup& wakeup,
              const StopFlag& stop)
      : provider_(std::move(provider)), mapper_(mapper), wakeup_(wakeup), stop_(stop) {}
  ~TableWorker() override { Close(); }

  absl::StatusOr<Opened> Open() override;
  void Read(Request request) override { reads_.Put(std::move(request)); }
  void Mark(std::vector<std::string> addresses) override { marks_.Put(std::move(addresses)); }
  void Poll(News& news) override;
  void Close() override;

  relay::QuarantineStore& quarantine() { return quarantine_; }

 private:
  class Shift;

  // Its failures are reported as the table's, and it closes with that.
  class Quarantine final : public relay::QuarantineStore {
   public:
    Quarantine(const Wakeup& worker, const Wakeup& relay) : requests(worker), replies(relay) {}

    void Submit(relay::QuarantineRequest request) override { requests.Put(std::move(request)); }
    absl::StatusOr<std::optional<relay::QuarantineReply>> Poll() override { return replies.Take(); }
    void Close() override {}

    Mailbox<relay::QuarantineRequest> requests;
    Mailbox<relay::QuarantineReply> replies;
  };

  void Run(const StopFlag& stop);
  template <typename Change>
  void Tell(Change change);

  const ConfigProvider provider_;
  outbox::Mapper& mapper_;
  const Wakeup& wakeup_;
  const StopFlag& stop_;

  Wakeup answered_;
  Mailbox<absl::StatusOr<Opened>> opened_{answered_};
  Wakeup work_;
  Mailbox<Request> reads_{work_};
  Mailbox<std::vector<std::string>> marks_{work_};
  Quarantine quarantine_{work_, wakeup_};
  std::mutex mutex_;
  News news_;
  std::optional<Worker> worker_;
};

}  // namespace walpost::polling
