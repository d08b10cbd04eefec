#include "receipts/event_set.h"

#include <algorithm>

#include "relay/receipt_batches.h"

namespace walpost::receipts {
namespace {

constexpr absl::Duration kFarthestZone = absl::Hours(14);
// How far a row's clock may be ahead of the relay's, before the search for its receipt is slow.
constexpr absl::Duration kUsualSkew = absl::Minutes(1);

Fate FateOf(ReceiptBatch::Kind kind) {
  switch (kind) {
    case ReceiptBatch::SENT:
      return Fate::kDelivered;
    case ReceiptBatch::REDIRECTED:
      return Fate::kRedirected;
    case ReceiptBatch::SKIPPED:
      return Fate::kSkipped;
    case ReceiptBatch::FILTERED:
      return Fate::kFiltered;
    case ReceiptBatch::LEFT:
      return Fate::kLeftOut;
    case ReceiptBatch::PASSED_OVER:
      return Fate::kPassedOver;
    default:
      return Fate::kUnknown;
  }
}

bool IsOpen(const Event& event) { return !event.delivered() && event.fate != Fate::kFiltered; }

bool Differ(uint32_t one, uint32_t other) { return one != 0 && other != 0 && one != other; }

// Whether a digest with the event's identity is of that event. Where a row's id and time single it
// out, the application may edit its contents.
bool IsOf(const outbox::Digest& digest, const Event& event) {
  const uint32_t created = event.receipt().CreatedDigest();
  if (Differ(digest.created, created)) return false;
  return !Differ(digest.content, event.content) ||
         (digest.created != 0 && created != 0 && !event.id_repeats);
}

// The earliest that its row can have been made.
absl::Time Earliest(const Event& event) {
  return absl::FromUnixMicros(event.created_us) -
         (event.zoneless ? kFarthestZone : absl::ZeroDuration());
}

}  // namespace

Event& EventSet::Add(const outbox::Receipt& receipt) {
  return events_.emplace_back(Event{receipt.identity, receipt.created_us, receipt.content});
}

void EventSet::Clear() {
  events_.clear();
  index_.Clear();
}

Event* EventSet::Find(const outbox::Receipt& receipt) {
  Event* found = nullptr;
  index_.ForEach(receipt.identity, [&](size_t index) {
    Event& event = events_[index];
    if (!IsOf(outbox::Digest::Of(receipt), event)) return;
    if (found == nullptr || event.content == receipt.content) found = &event;
  });
  return found;
}

void EventSet::Learn(const outbox::Digest& digest, Fate fate) { Learn(digest, fate, false); }

void EventSet::Learn(const outbox::Digest& digest, Fate fate, bool by_receipt) {
  bool claimed = false;
  bool shared = false;
  index_.ForEach(digest.identity, [&](size_t index) {
    Event& event = events_[index];
    const bool own = IsOf(digest, event);
    (own ? claimed : shared) = true;
    if (!own || fate >= event.fate) return;
    const bool was_open = IsOpen(event);
    event.fate = fate;
    event.has_receipt = by_receipt;
    if (was_open && !IsOpen(event)) --open_;
  });
  if (!shared || !by_receipt) return;
  index_.ForEach(digest.identity, [&](size_t index) {
    Event& event = events_[index];
    if (IsOf(digest, event)) return;
    event.reused = true;
    event.maybe_edited |= !claimed && !(Differ(digest.content, event.content) &&
                                        Differ(digest.created, event.receipt().CreatedDigest()));
  });
}

std::optional<relay::ReceiptQuery> EventSet::Wanted() {
  relay::ReceiptQuery query{.oldest_us = INT64_MAX, .newest_us = INT64_MIN};
  bool zoneless = false;
  open_ = 0;
  for (const Event& event : events_) {
    if (!IsOpen(event)) continue;
    ++open_;
    zoneless |= event.zoneless;
    query.oldest_us = std::min(query.oldest_us, event.created_us);
    query.newest_us = std::max(query.newest_us, event.created_us);
  }
  if (open_ == 0) return std::nullopt;
  if (query.oldest_us == outbox::Receipt::kUnknownTime) return relay::ReceiptQuery();
  query.likely_after = Earliest({.created_us = query.oldest_us, .zoneless = zoneless}) - kUsualSkew;
  return query;
}

bool EventSet::Apply(const ReceiptBatch& batch) {
  const Fate fate = FateOf(batch.kind());
  relay::ForEachReceipt(batch, [&](const outbox::Digest& digest) { Learn(digest, fate, true); });
  return open_ > 0;
}

bool IsWithinReceipts(const Event& event, absl::Time receipts_begin) {
  return receipts_begin == absl::InfinitePast() ||
         (event.created_us != outbox::Receipt::kUnknownTime && Earliest(event) >= receipts_begin);
}

Fate Conclude(const Event& event, absl::Time receipts_begin) {
  if (event.filtered) return Fate::kFiltered;
  if (event.skip_ordered) return Fate::kSkipped;
  if (event.fate != Fate::kUnknown) return event.fate;
  const bool never_sent = (event.absent && !event.other_content) || event.faulty;
  return never_sent || IsWithinReceipts(event, receipts_begin) ? Fate::kMissing : Fate::kUnproven;
}

void CountUnsent(const Event& event, report::Unsent& unsent) {
  if (event.fate == Fate::kInFlight) unsent.set_in_flight(unsent.in_flight() + 1);
  if (event.fate == Fate::kParked) unsent.set_parked(unsent.parked() + 1);
  if (event.fate == Fate::kSkipped) unsent.set_skipped(unsent.skipped() + 1);
  if (event.fate == Fate::kLeftOut) unsent.set_left_out(unsent.left_out() + 1);
}

}  // namespace walpost::receipts
