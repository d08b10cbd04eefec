#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "relay/receipt_batches.h"

namespace walpost::model {

enum class Flaw : uint8_t {
  kNone,
  kFiltered,    // Not to be sent.
  kUnmappable,  // No record can be made of it, ever.
  kRejected,    // The client will not take it.
  kRefused,     // The broker refuses any batch that holds it.
};

struct Event {
  std::string id;  // Its number.
  std::string key;
  Flaw flaw = Flaw::kNone;
  const Event* previous = nullptr;  // Of its key.

  int deliveries = 0;  // As a reader of committed records sees them.
  // Nobody is owed it: an operator gave it up, or the database lost its transaction.
  bool excused = false;

  bool has_receipt = false;

  uint64_t identity() const { return std::stoull(id) + 1; }
  bool owed() const { return deliveries == 0 && !excused; }
};

// Every event that was ever committed, and the first promise that was broken. It knows nothing of
// the relay's own bookkeeping.
class Audit {
 public:
  Event& Add(std::string key, Flaw flaw, const Event* previous) {
    return events.emplace_back(Event{.id = std::to_string(events.size()),
                                     .key = std::move(key),
                                     .flaw = flaw,
                                     .previous = previous,
                                     .excused = flaw == Flaw::kFiltered});
  }
  Event& Find(std::string_view id) { return events.at(std::stoul(std::string(id))); }

  void Deliver(Event& event) {
    if (event.flaw == Flaw::kFiltered || event.flaw == Flaw::kUnmappable)
      Violate("invented: event " + event.id);
    if (++event.deliveries > 1) {
      ++duplicates;
      if (forbids_duplicates) Violate("duplicate: event " + event.id);
      return;
    }
    for (const Event* before = event.previous; before != nullptr; before = before->previous) {
      if (before->owed()) Violate("order: event " + event.id + " overtook " + before->id);
      if (!before->excused) break;
    }
  }

  // On its strength the event's row may be deleted.
  void Receipt(uint64_t identity) {
    Event& event = events.at(identity - 1);
    if (event.deliveries == 0) Violate("false receipt: event " + event.id);
    event.has_receipt = true;
  }

  void Receipts(const std::vector<ReceiptBatch>& batches) {
    for (const ReceiptBatch& batch : batches) {
      if (batch.kind() != ReceiptBatch::SENT) continue;
      relay::ForEachReceipt(batch, [&](const outbox::Digest& digest) { Receipt(digest.identity); });
    }
  }

  void Violate(const std::string& what) {
    if (violation.empty()) violation = what;
  }

  std::deque<Event> events;
  bool forbids_duplicates = false;
  int duplicates = 0;
  std::string violation;
};

}  // namespace walpost::model
