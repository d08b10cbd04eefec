#include "postgres/wal/wal_source.h"

#include <glog/logging.h>

#include "absl/container/inlined_vector.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/descendants.h"
#include "postgres/errors.h"
#include "postgres/inspect.h"
#include "postgres/wal/distance.h"

namespace walpost::postgres {
namespace {

using Kind = relay::Item::Kind;

absl::Status SlotInUse(const std::string& slot) {
  return InUse("replication slot %s is in use", Quoted(slot));
}

}  // namespace

absl::StatusOr<Connection*> WalSource::Catalog() {
  // An idle connection that the server has closed shows only when it is used.
  if (!catalog_ || !catalog_->Execute("").ok()) {
    catalog_.reset();
    ASSIGN_OR_RETURN(config_, provider_());
    ASSIGN_OR_RETURN(catalog_, Connection::Open(config_.postgres(), stop_));
  }
  return &*catalog_;
}

absl::StatusOr<relay::ServerFacts> WalSource::Inspect() {
  ASSIGN_OR_RETURN(Connection* const catalog, Catalog());
  ASSIGN_OR_RETURN(relay::ServerFacts server, InspectServer(*catalog, config_, mapper_));
  if (!streaming_) return server;
  const bool same_server = server.origin.system_id() == replication_->system_id() &&
                           server.origin.timeline() == replication_->timeline();
  if (!same_server || (slot_ == Slot::kOwn &&
                       (!server.slot || server.slot->holder_pid != replication_->backend_pid()))) {
    // A stream that fails at once frees the slot before we have read why.
    std::string_view frame = "unread";
    while (!frame.empty()) RETURN_IF_ERROR(replication_->Read(frame));
    return Outage("lost replication slot %s", Quoted(config_.postgres().slot()));
  }
  server.timeline_ends = replication_->timeline_ends();
  RETURN_IF_ERROR(InspectDescendants(*catalog, config_, server));
  return server;
}

absl::StatusOr<bool> WalSource::Open() {
  ASSIGN_OR_RETURN(const relay::ServerFacts server, Inspect());
  if (slot_ != Slot::kNew && (!server.slot || !server.slot->invalidated.empty())) return false;
  // Asking for a slot that is taken would put an error in the server's log at every try.
  if (slot_ == Slot::kOwn && server.slot->holder_pid != 0)
    return SlotInUse(config_.postgres().slot());
  absl::Status started = StartStream(server);
  if (started.ok()) return true;
  replication_.reset();
  if (InUse.Is(started)) return SlotInUse(config_.postgres().slot());
  // The slot may have gone since we looked, which the next try will show.
  if (Failure.Is(started)) return Outage("could not start streaming: %s", MessageOf(started));
  return started;
}

absl::Status WalSource::StartStream(const relay::ServerFacts& server) {
  ASSIGN_OR_RETURN(config_, provider_());
  const PostgresConfig& postgres = config_.postgres();
  ASSIGN_OR_RETURN(OutboxTables tables, FindOutboxTables(*catalog_, config_, mapper_));
  if (!backlog_end_) {
    misfit_ = absl::OkStatus();
    for (const OutboxTable& table : tables.found) {
      misfit_.Update(CheckStreamedColumns(*catalog_, table, postgres.publication(), mapper_));
    }
    if (!ConfigError.Is(misfit_)) RETURN_IF_ERROR(misfit_);
  }
  origin_ = server.origin;
  relations_.emplace(provider_, mapper_, tables.found);

  ASSIGN_OR_RETURN(replication_, Replication::Open(postgres, stop_));
  pacer_ = ReadPacer(MeasureDistance(replication_->connection().socket()));
  std::string slot = postgres.slot();
  if (slot_ == Slot::kCopy) {
    ASSIGN_OR_RETURN(slot, replication_->CopySlot(slot));
  } else if (slot_ == Slot::kNew) {
    ASSIGN_OR_RETURN(const Replication::NewSlot made, replication_->CreateSlot());
    slot = made.name;
  } else if (!server.slot->failover) {
    RETURN_IF_ERROR(replication_->EnableFailover(slot));
  }
  RETURN_IF_ERROR(replication_->Start(slot, postgres.publication(), streams_messages()));
  streaming_ = true;
  if (!backlog_end_) backlog_end_ = server.wal_end;
  return absl::OkStatus();
}

void WalSource::Recall(const relay::ControlState& control) {
  relations_->Recall(control.RosterOf(origin_), control.orders);
}

absl::Status WalSource::Next(relay::Item& item) {
  if (!queued_.empty()) [[unlikely]] {
    item = queued_.back();
    queued_.pop_back();
    return absl::OkStatus();
  }
  item.kind = Kind::kNone;
  if (paused_until_ && MonotonicNow() < *paused_until_) return absl::OkStatus();
  paused_until_.reset();
  while (item.kind == Kind::kNone) {
    if (relations_->learning()) [[unlikely]] {
      RETURN_IF_ERROR(relations_->Learn());
      if (relations_->learning()) break;
    }
    std::string_view bytes;
    RETURN_IF_ERROR(replication_->Read(bytes));
    if (bytes.empty()) {
      const absl::Duration pause = pacer_.TakePause();
      if (pause > absl::ZeroDuration()) paused_until_ = MonotonicNow() + pause;
      break;
    }
    RETURN_IF_ERROR(decoder_.Decode(bytes, frame_));
    Pace(bytes.size());
    RETURN_IF_ERROR(Translate(item));
    if (relations_->learning()) break;
  }
  return absl::OkStatus();
}

void WalSource::Pace(size_t frame_bytes) {
  if (std::holds_alternative<pgoutput::Keepalive>(frame_.message)) return;
  if (const auto* begin = std::get_if<pgoutput::Begin>(&frame_.message)) {
    pacer_.OnBegin(begin->commit_time);
  }
  pacer_.OnMessage(frame_bytes, frame_.send_time);
}

absl::Status WalSource::Translate(relay::Item& item) {
  const auto& message = frame_.message;
  if (const auto* insert = std::get_if<pgoutput::Insert>(&message)) {
    return TranslateChange(insert->relation_oid, insert->cells.size(), item);
  }
  if (const auto* begin = std::get_if<pgoutput::Begin>(&message)) {
    commit_time_ = begin->commit_time;
    xid_ = begin->xid;
    item = {Kind::kBegin, begin->commit_lsn, commit_time_, frame_.send_time - commit_time_};
  } else if (const auto* commit = std::get_if<pgoutput::Commit>(&message)) {
    item = {Kind::kCommit, commit->end_lsn};
  } else if (const auto* keepalive = std::get_if<pgoutput::Keepalive>(&message)) {
    if (!misfit_.ok() && keepalive->wal_end >= *backlog_end_) return misfit_;
    item = {.kind = Kind::kKeepalive,
            .lsn = keepalive->wal_end,
            .reply_requested = keepalive->reply_requested};
  } else if (const auto* logical = std::get_if<pgoutput::LogicalMessage>(&message)) {
    TranslateMessage(*logical, item);
  } else if (const auto* relation = std::get_if<pgoutput::Relation>(&message)) {
    relations_->Announce(*relation, xid_);
    announced_ = true;
  } else if (const auto* update = std::get_if<pgoutput::Update>(&message)) {
    return TranslateChange(update->relation_oid, update->cells.size(), item);
  } else {
    item.kind = Kind::kNoise;
  }
  return absl::OkStatus();
}

void WalSource::TranslateMessage(const pgoutput::LogicalMessage& message, relay::Item& item) {
  const bool is_event = mapper_.IsOutboxMessage(message.prefix);
  if (message.transactional) {
    item.kind = is_event ? Kind::kEvent : Kind::kOtherChange;
  } else if (is_event && config_.outbox().send_nontransactional_messages()) {
    // It comes between transactions, and is passed on as one of its own. Its last byte stands in
    // for a commit's position, and the WAL holds no time for it.
    commit_time_ = frame_.send_time;
    item = {.kind = Kind::kBegin,
            .lsn = Lsn{message.end_lsn.value - 1},
            .commit_time = commit_time_,
            .time_is_stable = false};
    queued_ = {{.kind = Kind::kCommit, .lsn = message.end_lsn}, {.kind = Kind::kEvent}};
  }
}

absl::Status WalSource::TranslateChange(uint32_t relation_oid, size_t cell_count,
                                        relay::Item& item) {
  relation_oid_ = relation_oid;
  relation_ = relations_->Find(relation_oid);
  item.kind = relation_ == nullptr ? Kind::kOtherChange : Kind::kEvent;
  if (relation_ == nullptr || relation_->shape.columns.size() == cell_count)
    return absl::OkStatus();
  return Failure("a row has %d columns, but its table was announced with %d", cell_count,
                 relation_->shape.columns.size());
}

absl::Status WalSource::Map(relay::Position position, outbox::Record& record) {
  const outbox::Commit commit{commit_time_, position.commit_lsn, position.ordinal};
  if (const auto* logical = std::get_if<pgoutput::LogicalMessage>(&frame_.message)) {
    return mapper_.MapMessage(logical->prefix, logical->content, commit, record);
  }
  const auto* update = std::get_if<pgoutput::Update>(&frame_.message);
  if (!relation_->ownership.outbox) [[unlikely]] {
    record = {.filtered = update != nullptr || !relation_->ownership.undecided};
    return record.filtered ? absl::OkStatus() : Relations::Undecided(relation_oid_, *relation_);
  }
  if (!relation_->binding.ok()) [[unlikely]] {
    RETURN_IF_ERROR(misfit_);
    record = {.filtered = update != nullptr};
    if (record.filtered) return absl::OkStatus();
    return Undeliverable("%s", MessageOf(relation_->binding.status()))
        .Detail("That was the table's shape when the row was written.")
        .Hint("Restart walpost with the columns as they were named then.");
  }
  outbox::Binding& binding = **relation_->binding;
  if (update != nullptr) return binding.MapUpdate(update->old_cells, update->cells, commit, record);
  return binding.Map(std::get<pgoutput::Insert>(frame_.message).cells, commit, record);
}

absl::Status WalSource::Report(Lsn received, Lsn confirmed, bool request_reply) {
  const auto update = pgoutput::EncodeStatusUpdate(received, confirmed, absl::Now(), request_reply);
  return replication_->Write({update.data(), update.size()});
}

void WalSource::Wait(bool reading, std::span<const int> other, absl::Time deadline) {
  absl::InlinedVector<pollfd, 4> descriptors;
  for (const int fd : other) descriptors.push_back({fd, POLLIN});
  if (reading && streaming_) {
    if (relations_->learning()) {
      descriptors.push_back({relations_->fd(), POLLIN});
    } else if (paused_until_) {
      deadline = std::min(deadline, *paused_until_);
    } else {
      descriptors.push_back({replication_->connection().socket(), POLLIN});
    }
  }
  PollUntil({descriptors.data(), descriptors.size()}, deadline);
}

void WalSource::Close(bool gracefully) {
  if (std::exchange(streaming_, false) && gracefully) replication_->Finish();
  replication_.reset();
  relations_.reset();
  catalog_.reset();
  queued_.clear();
}

}  // namespace walpost::postgres
