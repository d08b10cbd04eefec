#include "relay/ack_ledger.h"

#include <glog/logging.h>

#include <algorithm>

namespace walpost::relay {

Ticket AckLedger::Add(Position position, absl::Time commit_time, size_t bytes,
                      const outbox::Receipt& receipt, ReceiptBatch::Kind kind) {
  const Ticket ticket = next_ticket();
  entries_.push_back({.event = {position, commit_time},
                      .receipt = receipt,
                      .bytes = static_cast<uint32_t>(bytes),
                      .kind = static_cast<uint8_t>(kind)});
  bytes_ += bytes;
  transaction_open_ = true;
  return ticket;
}

void AckLedger::Commit(Lsn end_lsn) {
  if (transaction_open_) {
    (entries_.empty() ? *last_delivered_ : entries_.back().event).ends_transaction = true;
  }
  transaction_open_ = false;
  Release(end_lsn);
}

void AckLedger::Idle(Lsn wal_end) {
  if (!transaction_open_) Release(wal_end);
}

void AckLedger::Release(Lsn position) {
  Lsn& target = entries_.empty() ? confirmable_ : entries_.back().releases;
  target = std::max(target, position);
}

void AckLedger::Ack(Ticket ticket) {
  CHECK(ticket >= first_ticket_ && ticket < next_ticket()) << "ack of a ticket not in flight";
  Entry& entry = entries_[ticket - first_ticket_];
  CHECK(!entry.acked) << "second ack of a ticket";
  entry.acked = true;
  bytes_ -= entry.bytes;
  while (!entries_.empty() && entries_.front().acked) {
    confirmable_ = std::max(confirmable_, entries_.front().releases);
    last_delivered_ = entries_.front().event;
    receipts_.Add(static_cast<ReceiptBatch::Kind>(entries_.front().kind), entries_.front().receipt);
    entries_.pop_front();
    ++first_ticket_;
  }
}

}  // namespace walpost::relay
