#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/worker.h"
#include "config/provider.h"
#include "format/buffer.h"
#include "relay/publisher.h"

namespace walpost::standard_output {

// Writes records as JSON Lines, on a thread of its own, which notifies `wakeup`. A record is
// acknowledged once a pipe or terminal has taken its line, or a file's is on disk.
class Publisher final : public relay::Publisher {
 public:
  static std::unique_ptr<relay::Publisher> Make(const ConfigProvider& /*config*/,
                                                const Wakeup& wakeup) {
    return std::make_unique<Publisher>(wakeup);
  }

  explicit Publisher(const Wakeup& wakeup, int fd = STDOUT_FILENO) : wakeup_(wakeup), fd_(fd) {}
  ~Publisher() override { Close(); }

  void Open() override;
  absl::StatusOr<bool> PollOpen() override { return true; }
  absl::StatusOr<bool> Send(const outbox::Record& record, relay::Ticket ticket) override;
  void Poll(relay::Deliveries& deliveries) override;
  void Close() override;

 private:
  struct Lines {
    std::string text;
    std::vector<relay::Ticket> tickets;
  };

  absl::Status Serve(const StopFlag& stop);

  const Wakeup& wakeup_;
  const int fd_;
  format::Buffer line_;
  Wakeup work_;

  std::mutex mutex_;
  Lines waiting_;
  std::vector<relay::Ticket> acked_;
  absl::Status failure_;

  std::optional<Worker> worker_;
};

}  // namespace walpost::standard_output
