#include "kafka/transaction_link.h"

#include "base/status.h"
#include "kafka/log_writer.h"
#include "kafka/topic_names.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {

TransactionLink::TransactionLink(const Config& config, Publisher& publisher,
                                 std::unique_ptr<relay::ControlLink> reader)
    : name_(config.name()),
      checkpoint_topic_(config.kafka().checkpoint_topic()),
      receipts_topic_(ReceiptsTopic(config)),
      publisher_(publisher),
      reader_(std::move(reader)) {}

void TransactionLink::Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) {
  for (const ReceiptBatch& batch : receipts) unsent_.push_back({name_, batch.SerializeAsString()});
  ControlRecord record;
  *record.mutable_checkpoint() = checkpoint;
  unsent_.push_back(relay::ControlRecords(name_).Encode(std::move(record)));
  SendAndCommit();
}

// A topic's first record has to wait for its look-up.
void TransactionLink::SendAndCommit() {
  while (!unsent_.empty() && failure_.ok()) {
    const absl::StatusOr<bool> taken = publisher_.SendOwn(
        ToRecord(unsent_.front(), unsent_.size() > 1 ? receipts_topic_ : checkpoint_topic_));
    if (!taken.ok()) failure_ = Outage("could not write a checkpoint: %s", OneLine(taken.status()));
    if (!taken.value_or(false)) return;
    unsent_.pop_front();
    if (unsent_.empty()) publisher_.StartCommit();
  }
}

void TransactionLink::Poll(relay::ControlNews& news) {
  reader_->Poll(news);
  SendAndCommit();
  if (const std::optional<absl::Status> committed = publisher_.TakeCommit()) {
    news.checkpoint_stored = committed->ok();
    failure_.Update(*committed);
  }
  news.failure.Update(failure_);
}

void TransactionLink::Close() {
  reader_->Close();
  unsent_.clear();
  failure_ = absl::OkStatus();
}

}  // namespace walpost::kafka
