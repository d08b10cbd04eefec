#include "relay/quarantine.h"

#include <algorithm>

#include "base/status.h"
#include "relay/continuity.h"

namespace walpost::relay {
namespace {

// Operators change the store without telling the relay.
constexpr absl::Duration kRefreshInterval = absl::Seconds(1);

std::optional<std::string> Own(const Bytes& bytes) { return std::optional<std::string>(bytes); }

}  // namespace

ParkedEvent ParkedEvent::Copy(const outbox::Record& record) {
  ParkedEvent event{.id = std::string(record.id),
                    .topic = std::string(record.topic),
                    .key = Own(record.key),
                    .value = Own(record.value),
                    .partition = record.partition,
                    .timestamp_ms = record.timestamp_ms,
                    .table = std::string(record.table),
                    .receipt = record.receipt};
  for (const outbox::Header& header : record.headers)
    event.headers.emplace_back(header.name, Own(header.value));
  return event;
}

outbox::Record ParkedEvent::View() const {
  outbox::Record record{.id = id,
                        .topic = topic,
                        .key = key,
                        .value = value,
                        .partition = partition,
                        .timestamp_ms = timestamp_ms,
                        .receipt = receipt};
  for (const auto& [name, bytes] : headers) record.headers.push_back({name, bytes});
  return record;
}

absl::Status Quarantine::Poll(std::vector<Ticket>& parked) {
  if (!asking_) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::optional<QuarantineReply> reply, store_.Poll());
  if (!reply) return absl::OkStatus();
  RETURN_IF_ERROR(JudgeQuarantine(mark_, reply->mark));
  ready_ = true;
  asking_ = reporting_ = false;
  parked.insert(parked.end(), parking_.begin(), parking_.end());
  parking_.clear();
  mark_ = reply->lanes.empty() ? Lsn{} : reply->mark;
  events_ = reply->events;

  lanes_ = std::move(reply->lanes);
  for (const auto& [event, ticket] : to_park_) Block(event);
  first_free_.reset();
  for (const auto& [name, lane] : lanes_) {
    if (!lane.stuck) first_free_ = std::min(lane.first, first_free_.value_or(lane.first));
  }
  if (!first_free_) long_backlog_ = false;
  if (reply->released.empty()) return absl::OkStatus();
  released_ = std::move(reply->released);
  sent_ = 0;
  size_t bytes = 0;
  for (const ParkedEvent& event : released_) bytes += event.View().size();
  long_backlog_ =
      released_.size() >= kQuarantineBatchEvents / 2 || bytes >= kQuarantineBatchBytes / 2;
  return absl::OkStatus();
}

void Quarantine::Submit(std::optional<Position> covered, absl::Time now) {
  if (asking_) return;
  // What is out of the store now must not be given out again.
  if (is_out() || next() != nullptr) covered.reset();
  if (to_park_.empty() && !has_outcomes() && now < next_refresh_ &&
      !(covered && Releasable(*covered))) {
    return;
  }
  reporting_ = has_outcomes();
  QuarantineRequest request = std::exchange(outcomes_, {});
  request.release_through = covered;
  for (size_t bytes = 0; !to_park_.empty() && bytes < kQuarantineBatchBytes &&
                         request.park.size() < kQuarantineBatchEvents;
       to_park_.pop_front()) {
    auto& [event, ticket] = to_park_.front();
    bytes += event.View().size();
    parking_.push_back(ticket);
    request.park.push_back(std::move(event));
  }
  asking_ = true;
  next_refresh_ = now + kRefreshInterval;
  store_.Submit(std::move(request));
}

const std::string& LaneOf(const outbox::Record& record, Position position, std::string& lane) {
  if (!record.key) return lane.assign(1, '\0').append(position.ToString()).append(1, '\1');
  return lane.assign(record.topic).append(1, '\0').append(*record.key).append(1, '\0');
}

std::string ProblemOf(const absl::Status& fault) {
  return OneLine(Error(fault.code(), MessageOf(fault)).Detail("%s", DetailOf(fault)));
}

Quarantine::Way Quarantine::WayOf(const outbox::Record& record, Position position) {
  if (lanes_.empty() || !record.key) [[likely]]
    return Way::kFree;
  const auto found = lanes_.find(LaneOf(record, position, lane_));
  // After a restart, the stream may bring events that are older than the parked ones.
  if (found == lanes_.end() || position < found->second.first) return Way::kFree;
  const Lane& lane = found->second;
  return lane.stuck || long_backlog_ || position <= lane.last ? Way::kBlocked : Way::kClearing;
}

void Quarantine::Park(ParkedEvent event, Ticket ticket) {
  event.lane = LaneOf(event.View(), event.position, lane_);
  Block(event);
  to_park_.emplace_back(std::move(event), ticket);
}

void Quarantine::Block(const ParkedEvent& event) {
  const auto [found, added] = lanes_.try_emplace(event.lane);
  Lane& lane = found->second;
  if (added || event.position < lane.first) {
    lane.first = event.position;
    lane.stuck = !event.problem.empty();
  }
  lane.last = std::max(lane.last, event.position);
}

void Quarantine::Sent() {
  ++sent_;
  ++in_flight_;
}

void Quarantine::Keep(std::string problem) {
  outcomes_.problems.emplace_back(released_[sent_].position, std::move(problem));
  const std::string lane = released_[sent_].lane;
  const auto unsent = released_.begin() + static_cast<std::ptrdiff_t>(sent_);
  released_.erase(std::remove_if(unsent, released_.end(),
                                 [&](const ParkedEvent& event) { return event.lane == lane; }),
                  released_.end());
}

void Quarantine::ReceiptsStored() {
  outcomes_.delivered.insert(outcomes_.delivered.end(), storing_.begin(), storing_.end());
  storing_.clear();
}

size_t Quarantine::TakeAcks(std::vector<Ticket>& acked, ReceiptBatches& receipts) {
  if (!in_flight()) return 0;
  for (const Ticket ticket : acked) {
    if (!IsReleased(ticket)) continue;
    const ParkedEvent& event = released(ticket);
    receipts.Add(event.redirected ? ReceiptBatch::REDIRECTED : ReceiptBatch::SENT, event.receipt);
    acked_.push_back(event.position);
  }
  const size_t count = std::erase_if(acked, IsReleased);
  in_flight_ -= count;
  return count;
}

}  // namespace walpost::relay
