#pragma once

#include <deque>
#include <memory>
#include <string>

#include "kafka/publisher.h"
#include "relay/control_link.h"
#include "relay/control_records.h"

namespace walpost {
class Config;
}

namespace walpost::kafka {

// For exactly_once: reads through `reader`, but stores checkpoints and receipts in the publisher's
// transaction.
class TransactionLink final : public relay::ControlLink {
 public:
  TransactionLink(const Config& config, Publisher& publisher,
                  std::unique_ptr<relay::ControlLink> reader);

  void Open(Role role) override { reader_->Open(role); }
  absl::StatusOr<std::optional<relay::Opened>> PollOpen() override { return reader_->PollOpen(); }
  void Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) override;
  void Poll(relay::ControlNews& news) override;
  void Close() override;

 private:
  void SendAndCommit();

  const std::string name_;
  const std::string checkpoint_topic_;
  const std::string receipts_topic_;
  Publisher& publisher_;
  const std::unique_ptr<relay::ControlLink> reader_;
  std::deque<relay::ControlRecords::Entry> unsent_;  // Receipts, and last the checkpoint.
  absl::Status failure_;
};

}  // namespace walpost::kafka
