#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "absl/time/time.h"
#include "base/lsn.h"
#include "relay/position.h"
#include "relay/receipt_batches.h"

namespace walpost::relay {

// Turns acks arriving in any order into a position that is safe to confirm, and is the only source
// of one. Does no I/O. Used only on the relay thread.
class AckLedger {
 public:
  struct Event {
    Position position;
    absl::Time commit_time;
    bool ends_transaction = false;
  };

  explicit AckLedger(Lsn start) : confirmable_(start) {}

  // A record of the open transaction goes to Kafka, under next_ticket().
  Ticket Add(Position position, absl::Time commit_time, size_t bytes,
             const outbox::Receipt& receipt = {}, ReceiptBatch::Kind kind = ReceiptBatch::SENT);
  // That transaction has no more records.
  void Commit(Lsn end_lsn);
  // Everything that commits before `wal_end` has been added. Ignored inside a transaction.
  void Idle(Lsn wal_end);
  // Each ticket is acknowledged once.
  void Ack(Ticket ticket);

  // Never decreases.
  Lsn confirmable() const { return confirmable_; }
  // The newest event that is acknowledged together with all before it.
  const std::optional<Event>& last_delivered() const { return last_delivered_; }

  // For the events up to that one, since they were last taken.
  ReceiptBatches& receipts() { return receipts_; }
  Ticket next_ticket() const { return first_ticket_ + entries_.size(); }
  // The event of a ticket that is not yet acknowledged.
  const Event& event(Ticket ticket) const { return entries_.at(ticket - first_ticket_).event; }
  const outbox::Receipt& receipt(Ticket ticket) const {
    return entries_.at(ticket - first_ticket_).receipt;
  }
  // The oldest such event. The ledger must not be empty.
  const Event& oldest() const { return entries_.front().event; }
  // How many events are acknowledged together with all before them.
  uint64_t passed() const { return first_ticket_ - 1; }
  bool empty() const { return entries_.empty(); }
  // Memory held for events from the oldest unacknowledged one on.
  size_t bytes() const { return bytes_ + (entries_.size() * sizeof(Entry)); }

 private:
  struct Entry {
    Event event;
    Lsn releases;  // Confirmable once this entry and all before it are acknowledged.
    outbox::Receipt receipt;
    uint32_t bytes = 0;
    uint8_t kind = 0;
    bool acked = false;
  };

  void Release(Lsn position);

  std::deque<Entry> entries_;
  Ticket first_ticket_ = 1;
  size_t bytes_ = 0;
  bool transaction_open_ = false;
  Lsn confirmable_;
  std::optional<Event> last_delivered_;
  ReceiptBatches receipts_;
};

}  // namespace walpost::relay
