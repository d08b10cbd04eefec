#pragma once

#include <span>
#include <vector>

#include "outbox/receipt.h"
#include "receipts/hash_index.h"
#include "relay/control_store.h"
#include "walpost/report/history.pb.h"

namespace walpost::receipts {

// What became of an event. Of two that the evidence supports, the earlier holds.
enum class Fate : uint8_t {
  kDelivered,
  kRedirected,  // Delivered to another topic.
  kSkipped,
  kFiltered,
  kParked,
  kInFlight,
  kLeftOut,     // Older than the slot, and not wanted.
  kPassedOver,  // Missing, and known to be: only an operator has it sent.
  kMissing,
  kUnproven,  // Its receipt may have expired, or never have been written.
  kUnknown,   // Nothing has told of it yet.
};

// An event that is being looked into. There can be millions, so it is small.
struct Event {
  bool delivered() const { return fate <= Fate::kRedirected; }
  // It should have been delivered by now, and nothing shows that it was.
  bool lacking() const { return fate >= Fate::kPassedOver; }
  outbox::Receipt receipt() const { return {identity, created_us, content}; }

  uint64_t identity = 0;
  int64_t created_us = 0;
  uint32_t content : 24 = 0;
  Fate fate = Fate::kUnknown;

  // From its row.
  bool marked : 1 = false;
  bool faulty : 1 = false;    // No record can be made of it.
  bool filtered : 1 = false;  // The configuration drops it.
  bool zoneless : 1 = false;  // created_us may be off by a time zone.
  bool skip_ordered : 1 = false;
  bool id_is_random : 1 = false;  // A uuid, which no other event gets by chance.
  bool id_repeats : 1 = false;    // Its table lets rows of one transaction share an id.
  // From the receipts.
  bool has_receipt : 1 = false;   // For its present fate.
  bool reused : 1 = false;        // Its id has a receipt that is not its own.
  bool maybe_edited : 1 = false;  // That may be its own all the same, from before an UPDATE.
  // From the slot.
  bool in_slot : 1 = false;
  bool rowless : 1 = false;
  // From Kafka.
  bool found : 1 = false;
  bool same_headers : 1 = false;
  bool other_content : 1 = false;  // Kafka has its id with another key or value.
  bool absent : 1 = false;         // Its topic has lost no record, and does not have it.
  bool superseded : 1 = false;     // Its topic is compacted, and has a later event of its key.
  uint8_t copies = 0;              // Replays aside.
};

// Events, and what receipts say of them. Does no I/O.
class EventSet {
 public:
  EventSet() = default;
  EventSet(const EventSet&) = delete;
  EventSet& operator=(const EventSet&) = delete;

  Event& Add(const outbox::Receipt& receipt);
  void Reserve(size_t count) { events_.reserve(count); }
  void Clear();
  std::span<Event> all() { return events_; }

  // Null if the set has no such event.
  Event* Find(const outbox::Receipt& receipt);
  // Gives this fate to the event, unless it has a better.
  void Learn(const outbox::Digest& digest, Fate fate);

  // The receipts that could better any event's fate; none if no event's could be.
  std::optional<relay::ReceiptQuery> Wanted();
  // Gives whether more receipts are wanted.
  bool Apply(const ReceiptBatch& batch);

 private:
  void Learn(const outbox::Digest& digest, Fate fate, bool by_receipt);

  std::vector<Event> events_;
  HashIndex<Event> index_{events_};
  size_t open_ = 0;
};

// Whether every sending of this event would have left a receipt that is still there, given the time
// from which that holds.
bool IsWithinReceipts(const Event& event, absl::Time receipts_begin);

// The fate of an event that no receipt, record, slot or quarantine has told of.
Fate Conclude(const Event& event, absl::Time receipts_begin);

// Counts the event, if it is one that is not sent for a good reason.
void CountUnsent(const Event& event, report::Unsent& unsent);

}  // namespace walpost::receipts
