#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "relay/quarantine_store.h"
#include "relay/receipt_batches.h"

namespace walpost::relay {

// Puts the name of the event's lane in `lane`. Events without a key have no order to keep, so each
// has a lane to itself.
const std::string& LaneOf(const outbox::Record& record, Position position, std::string& lane);

// An event's fault, as the store keeps it.
std::string ProblemOf(const absl::Status& fault);

// A session's view of the quarantine: which keys are blocked, what is on its way into the store,
// and what is on its way out to Kafka. Does no I/O.
//
// Events are released only once the checkpoint covers them. Until then the stream may bring them
// again, and with them earlier events of their key that Kafka does not have yet.
class Quarantine {
 public:
  enum class Way : uint8_t {
    kFree,
    kBlocked,
    // The lane is nearly empty. The stream waits for that, or a busy key would never get out.
    kClearing,
  };

  // `mark` is the checkpoint's.
  Quarantine(QuarantineStore& store, Lsn mark) : store_(store), mark_(mark) {}

  // Takes the store's reply, if there is one, and adds the tickets that are now safely parked.
  absl::Status Poll(std::vector<Ticket>& parked);
  // Puts the next request to the store, if one is due. Without `covered`, nothing is released.
  void Submit(std::optional<Position> covered, absl::Time now);
  absl::Time deadline() const { return asking_ ? absl::InfiniteFuture() : next_refresh_; }

  // The stream may be read only once the blocked keys are known.
  bool ready() const { return ready_; }
  // For the checkpoint. Zero if nothing is parked.
  Lsn mark() const { return mark_; }
  uint64_t events() const { return events_; }

  Way WayOf(const outbox::Record& record, Position position);
  size_t lanes() const { return lanes_.size(); }
  bool HasLane(const outbox::Record& record, Position position) {
    return lanes_.contains(LaneOf(record, position, lane_));
  }
  void Park(ParkedEvent event, Ticket ticket);

  // The released event to send next, under next_ticket(); null if there is none.
  const ParkedEvent* next() const { return sent_ < released_.size() ? &released_[sent_] : nullptr; }
  Ticket next_ticket() const { return kReleased | sent_; }
  void Sent();
  // It cannot be sent, so it stays, and so does the rest of its lane.
  void Keep(std::string problem);
  // Forgets released events that are not yet sent. They are asked for again later.
  void Recall() { released_.resize(sent_); }
  // Takes released events' tickets out of `acked`, adds their receipts, and counts them.
  size_t TakeAcks(std::vector<Ticket>& acked, ReceiptBatches& receipts);
  // An event leaves the store only once its receipt is safe, so that one of the two always tells
  // of it.
  void StoringReceipts() { storing_ = std::exchange(acked_, {}); }
  void ReceiptsStored();

  static bool IsReleased(Ticket ticket) { return (ticket & kReleased) != 0; }
  const ParkedEvent& released(Ticket ticket) const { return released_[ticket & ~kReleased]; }

  bool in_flight() const { return in_flight_ > 0; }
  // The store knows what became of every released event that was offered to Kafka.
  bool settled() const { return !is_out() && !has_outcomes() && !reporting_; }
  // Nothing can be released without an operator, or a later checkpoint.
  bool at_rest(Position covered) const { return ready_ && settled() && !Releasable(covered); }

 private:
  static constexpr Ticket kReleased = Ticket{1} << 62;

  void Block(const ParkedEvent& event);
  bool Releasable(Position covered) const { return first_free_ && *first_free_ <= covered; }
  bool is_out() const { return in_flight() || !acked_.empty() || !storing_.empty(); }
  bool has_outcomes() const { return !outcomes_.delivered.empty() || !outcomes_.problems.empty(); }

  QuarantineStore& store_;
  Lsn mark_;
  bool ready_ = false;
  uint64_t events_ = 0;
  std::map<std::string, Lane> lanes_;
  std::optional<Position> first_free_;  // The earliest head of a lane that is not stuck.
  std::string lane_;

  std::deque<std::pair<ParkedEvent, Ticket>> to_park_;
  QuarantineRequest outcomes_;
  bool asking_ = false;
  bool reporting_ = false;       // The open request carries outcomes.
  std::vector<Ticket> parking_;  // What it parks.
  absl::Time next_refresh_ = absl::InfinitePast();

  std::vector<ParkedEvent> released_;
  size_t sent_ = 0;
  size_t in_flight_ = 0;
  std::vector<Position> acked_;
  std::vector<Position> storing_;
  bool long_backlog_ = false;
};

}  // namespace walpost::relay
