#include "receipts/courier.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "outbox/event_name.h"
#include "outbox/topic_fault.h"
#include "relay/halt.h"
#include "relay/quarantine.h"

namespace walpost::receipts {

using Lacks = relay::ParkedEvent::Lacks;

absl::Status Courier::Send(const CensusRow& row) {
  const outbox::Record& record = row.record;
  return Send(record, row.fault, orders_.SkipInTable(record.table, record.id, row.version),
              outbox::EventName(record.table, record.id, !row.selection.is_only_table));
}

absl::Status Courier::Send(const postgres::PeekedEvent& event, bool several_tables) {
  if (relay::IsUndecided(event.fault)) return event.fault;
  const outbox::Record& record = event.record;
  const std::string id = record.id.empty() ? event.position.ToString() : std::string(record.id);
  return Send(record, event.fault,
              orders_.SkipInStream(record.table, id, event.position, event.commit_time),
              outbox::EventName(record.table, id, several_tables));
}

absl::Status Courier::Send(const outbox::Record& record, const absl::Status& fault,
                           const SkipOrder* skip, const std::string& name) {
  if (!std::exchange(lanes_known_, true)) RETURN_IF_ERROR(OpenQuarantine(false));
  const auto blocked =
      lanes_.empty() || !record.key ? lanes_.end() : lanes_.find(relay::LaneOf(record, {}, lane_));
  const Lsn behind = blocked == lanes_.end() ? Lsn{} : blocked->second.last.commit_lsn;
  if (behind && fault.ok()) return Park(record, behind, fault, Lacks::kNothing);
  absl::Status sent = !fault.ok()       ? WithContext(fault, "cannot send event " + Quoted(name))
                      : skip != nullptr ? sender_.SendAlone(record)
                                        : sender_.Send(record);
  if (!Undeliverable.Is(sent) || sender_.failed()) return sent;
  if (skip != nullptr) {
    LOG(WARNING) << "skipped event " << Quoted(name)
                 << " on an operator's order: " << skip->reason();
    ++skipped_;
    return sender_.Note(ReceiptBatch::SKIPPED, record.receipt);
  }
  const DeliveryConfig& delivery = connections_.config().delivery();
  if (park_at_ && delivery.on_undeliverable() == DeliveryConfig::QUARANTINE &&
      lanes_.size() < delivery.max_blocked_keys()) {
    LOG(WARNING) << "quarantined: " << MessageOf(sent);
    return Park(record, behind ? behind : Lsn{park_at_.value - 1}, fault.ok() ? sent : fault,
                fault.ok()                    ? Lacks::kNothing
                : outbox::IsTopicFault(fault) ? Lacks::kTopic
                                              : Lacks::kContent);
  }
  RETURN_IF_ERROR(Flush());
  return relay::OfferingSkip(Error(sent).Hint("Mend the cause or the row, and try again."), name);
}

absl::Status Courier::OpenQuarantine(bool create) {
  const Config& config = connections_.config();
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections_.Postgres());
  ASSIGN_OR_RETURN(const uint64_t parked, quarantine::CountParked(*connection, config));
  if (parked == 0 && !create) return absl::OkStatus();
  ASSIGN_OR_RETURN(parking_connection_,
                   postgres::Connection::Open(config.postgres(), connections_.stop()));
  ASSIGN_OR_RETURN(auto keeper, quarantine::QuarantineKeeper::Open(*parking_connection_, config));
  keeper_.emplace(std::move(keeper));
  ASSIGN_OR_RETURN(relay::QuarantineReply reply, keeper_->Carry({}));
  lanes_ = std::move(reply.lanes);
  return absl::OkStatus();
}

absl::Status Courier::Park(const outbox::Record& record, Lsn lsn, const absl::Status& problem,
                           Lacks lacks) {
  if (!keeper_) RETURN_IF_ERROR(OpenQuarantine(true));
  // A row has no place in the WAL. The time is an ordinal past any transaction's own, and past
  // those of earlier couriers.
  ordinal_ = std::max<uint64_t>(ordinal_ + 1, absl::ToUnixMicros(absl::Now()));
  relay::ParkedEvent& event = to_park_.park.emplace_back(relay::ParkedEvent::Copy(record));
  event.position = {lsn, ordinal_};
  if (event.id.empty()) event.id = event.position.ToString();
  event.lane = relay::LaneOf(record, event.position, lane_);
  event.problem = problem.ok() ? "" : relay::ProblemOf(problem);
  event.lacks = lacks;
  lanes_[event.lane].last = event.position;
  ++parked_;
  bytes_to_park_ += record.size();
  const bool full = bytes_to_park_ >= relay::kQuarantineBatchBytes ||
                    to_park_.park.size() >= relay::kQuarantineBatchEvents;
  return full ? Flush() : absl::OkStatus();
}

absl::Status Courier::Flush() {
  // A parked event may be released at once, so those before it go first.
  RETURN_IF_ERROR(sender_.Flush());
  bytes_to_park_ = 0;
  if (to_park_.park.empty()) return absl::OkStatus();
  return keeper_->Carry(std::exchange(to_park_, {})).status();
}

}  // namespace walpost::receipts
