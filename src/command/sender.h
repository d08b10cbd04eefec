#pragma once

#include <deque>
#include <memory>
#include <string>

#include "command/connections.h"
#include "relay/ack_ledger.h"

namespace walpost {

// Publishes for commands, which can afford to block: in order, and in bounded memory. It stores a
// receipt for each record that has one, unless rows are polled.
class Sender {
 public:
  explicit Sender(Connections& connections);
  ~Sender();

  // Waits while the buffer is full. An Undeliverable error names the event. If that is this record,
  // the sender is still usable; after any other error, every call fails.
  absl::Status Send(const outbox::Record& record);
  // Sends it with nothing beside it, so that any Undeliverable error is its own.
  absl::Status SendAlone(const outbox::Record& record);
  // Stores a receipt for an event that is not sent.
  absl::Status Note(ReceiptBatch::Kind kind, const outbox::Receipt& receipt);
  // Waits until everything sent is acknowledged, and its receipts are stored.
  absl::Status Flush();

  // Records that are acknowledged together with all before them.
  uint64_t delivered() const { return delivered_; }
  bool polled() const { return polled_; }
  bool failed() const { return !deliveries_.failure.ok(); }

 private:
  absl::Status Open();
  void Close();
  absl::Status Collect();
  absl::Status Wait();
  absl::Status StoreReceipts();

  Connections& connections_;
  Wakeup wakeup_;
  const std::unique_ptr<relay::Publisher> publisher_;
  bool open_ = false;
  const bool polled_;
  bool stores_receipts_ = true;
  relay::AckLedger ledger_{Lsn{}};
  relay::Deliveries deliveries_;
  std::deque<std::string> ids_;  // Of the ledger's entries.
  uint64_t delivered_ = 0;
  absl::Time last_progress_;
  absl::Time receipts_stored_;
};

}  // namespace walpost
