#include "relay/session.h"

#include <algorithm>

#include "base/status.h"
#include "base/units.h"
#include "relay/continuity.h"

namespace walpost::relay {
namespace {

// Items read in one step, so that acks and reports are never starved.
constexpr int kItemsPerStep = 1024;

constexpr absl::Duration kCheckpointInterval = absl::Milliseconds(100);
// A transaction's commit is what shows its records to consumers, and it stalls the stream. So
// commits are frequent on a live stream and rare in a backlog.
constexpr absl::Duration kLiveCommitInterval = absl::Milliseconds(5);
constexpr absl::Duration kBacklogCommitInterval = absl::Milliseconds(500);
constexpr absl::Duration kBacklogAge = absl::Milliseconds(250);

// After a failure, acks that are about to arrive are worth a moment: each spares a duplicate.
constexpr absl::Duration kFailureGrace = absl::Seconds(2);
// While we do not read, we cannot see the server ask to shut down. Hanging up releases it.
constexpr absl::Duration kLongestStall = absl::Seconds(60);

}  // namespace

Session::Session(SessionContext& context, const Checkpoint& start, const ServerFacts& server)
    : context_(context),
      ledger_(server.slot->confirmed),
      checkpointer_(start, ledger_, context.source.streams_messages()),
      overlap_(server.slot->confirmed, start.last_delivered(), context.source.streams_messages()),
      feedback_(context.source, server.slot->confirmed, context.patience, context.clock.Now()),
      now_(context.clock.Now()),
      broker_heard_(now_),
      last_reading_(now_) {
  // What is parked blocks its keys even if quarantine has been turned off since.
  if (context.options.max_blocked_keys > 0 || checkpointer_.parked())
    quarantine_.emplace(context.quarantine, checkpointer_.parked());
  // Another relay may have dealt with the event meanwhile, or a failover may have lost it.
  const std::optional<Position>& halted = context.halted_at;
  if (halted && (overlap_.Contains(*halted) || halted->commit_lsn < server.slot->confirmed ||
                 halted->commit_lsn >= server.wal_end)) {
    context.halted_at.reset();
  }
  if (absl::Status status = overlap_.CheckWalEnd(server.wal_end); !status.ok())
    Fail(std::move(status));
}

void Session::Step() {
  now_ = context_.clock.Now();
  CollectNews();
  if (!ended_) {
    awaits_checkpoint_ = false;
    if (absl::Status status = CollectParked(); !status.ok()) Fail(std::move(status));
    if (absl::Status status = Release(); !status.ok()) Fail(std::move(status));
    if (absl::Status status = Read(); !status.ok()) Fail(std::move(status));
    StoreCheckpoint();
    if (quarantine_) {
      const bool may_release = !winding_down() && !paused();
      quarantine_->Submit(may_release ? std::optional(checkpointer_.covered()) : std::nullopt,
                          now_);
    }
  }
  Report();
  UpdateProgress();
  if (context_.progress.broker_silence > kLongestStall) {
    WindDown(Outage("Kafka has not answered for %s", HumanDuration(kLongestStall)), {});
  } else if (stalled() > kLongestStall) {
    WindDown(absl::OkStatus(), kFailureGrace);
  }
  ended_ |= winding_down() && (drained() || now_ >= end_by_);
}

bool Session::reading() const {
  return !winding_down() && !holding_ &&
         (!quarantine_ || (quarantine_->ready() && quarantine_->next() == nullptr));
}

bool Session::releasing() const {
  return quarantine_ && !paused() && !quarantine_->at_rest(checkpointer_.covered());
}

absl::Time Session::deadline() const {
  if (ended_ || (reading() && more_to_read_)) return absl::InfinitePast();
  absl::Time next = std::min(end_by_, committing_ ? absl::InfiniteFuture() : CheckpointDue());
  if (!source_lost_) next = std::min(next, feedback_.deadline());
  if (quarantine_) next = std::min(next, quarantine_->deadline());
  return offer_again_ > now_ ? std::min(next, offer_again_) : next;
}

void Session::WindDown(absl::Status reason, absl::Duration grace) {
  if (!reason_ || (ContinuityError.Is(reason) && !ContinuityError.Is(*reason_)))
    reason_ = std::move(reason);
  end_by_ = std::min(end_by_, context_.clock.Now() + grace);
}

void Session::Fail(absl::Status status) {
  // The gap is put on record, or undoing its cause would hide it from the next start.
  if (ContinuityError.Is(status)) checkpointer_.Amend().set_gap(MessageOf(status));
  WindDown(std::move(status), kFailureGrace);
}

void Session::Judge(const ServerFacts& server) {
  Origin known = origin();
  if (absl::Status status = JudgePublication(server.origin, known); !status.ok()) {
    Fail(std::move(status));
  } else if (known.SerializeAsString() != origin().SerializeAsString()) {
    *checkpointer_.Amend().mutable_origin() = std::move(known);
  }
}

void Session::NoteDeletions(const ServerFacts& server) {
  if (!deletions_ && server.deleted_rows && *server.deleted_rows != checkpointer_.deleted_rows())
    deletions_ = {server.wal_end, *server.deleted_rows};
}

void Session::CollectControlNews() {
  ControlNews news;
  context_.store.Poll(news);
  deliveries_.failure.Update(news.failure);
  if (news.control) {
    context_.control = *std::move(news.control);
    context_.source.Recall(context_.control);
    offer_again_ = absl::InfinitePast();
  }
  if (news.receipts_allowed) WindDown(absl::OkStatus(), kFailureGrace);
  if (!news.checkpoint_stored) return;
  if (!in_flight()) broker_heard_ = now_;
  checkpointer_.Stored();
  if (quarantine_) quarantine_->ReceiptsStored();
  committing_ = false;
  context_.progress.delivered += std::exchange(uncommitted_, 0);
}

void Session::CollectNews() {
  const bool nothing_owed = !in_flight() && !checkpointer_.storing();
  Deliveries& deliveries = deliveries_;
  deliveries.acked.clear();
  context_.publisher.Poll(deliveries);
  if (nothing_owed || !deliveries.acked.empty()) broker_heard_ = now_;
  if (const size_t released =
          quarantine_ ? quarantine_->TakeAcks(deliveries.acked, ledger_.receipts()) : 0) {
    context_.progress.delivered += released;
    checkpointer_.Amend();
  }
  CountDelivered();
  for (const Ticket ticket : deliveries.acked) ledger_.Ack(ticket);
  CollectControlNews();
  if (!deliveries.failure.ok()) {
    NoteRefusal(deliveries);
    WindDown(deliveries.failure, {});
    ended_ = true;
  } else if (alone_ && !in_flight()) {
    ClearHalt(*std::exchange(alone_, std::nullopt));
  }
}

void Session::CountDelivered() {
  const std::vector<Ticket>& acked = deliveries_.acked;
  if (acked.empty()) return;
  (context_.options.exactly_once ? uncommitted_ : context_.progress.delivered) += acked.size();
  const absl::Time wall = context_.clock.WallNow();
  // Neighbours mostly share a commit time.
  for (size_t first = 0, end = 0; first < acked.size(); first = end) {
    const absl::Time committed = ledger_.event(acked[first]).commit_time;
    while (end < acked.size() && ledger_.event(acked[end]).commit_time == committed) ++end;
    context_.progress.latency.Add(wall - committed, end - first);
  }
}

void Session::NoteRefusal(const Deliveries& deliveries) {
  if (deliveries.refused.empty()) return;
  if (alone_) {
    context_.refusals.Convict(*alone_, deliveries.failure);
    return;
  }
  std::vector<Position> batch;
  batch.reserve(deliveries.refused.size());
  for (const Ticket ticket : deliveries.refused) {
    const bool released = quarantine_ && Quarantine::IsReleased(ticket);
    batch.push_back(released ? quarantine_->PositionOf(ticket) : ledger_.event(ticket).position);
  }
  context_.refusals.Suspect(std::move(batch));
}

absl::Status Session::Read() {
  if (winding_down()) return absl::OkStatus();
  if (holding_) {
    feedback_.ResetSilence(now_);
    RETURN_IF_ERROR(Offer());
  }
  more_to_read_ = true;
  Item item;
  for (int count = 0; count < kItemsPerStep && reading(); ++count) {
    last_reading_ = now_;
    if (absl::Status status = context_.source.Next(item); !status.ok()) {
      source_lost_ = !ConfigError.Is(status);
      return status;
    }
    if (item.kind == Item::Kind::kNone) {
      more_to_read_ = false;
      break;
    }
    feedback_.ResetSilence(now_);
    RETURN_IF_ERROR(Handle(item));
  }
  return absl::OkStatus();
}

absl::Status Session::Handle(const Item& item) {
  switch (item.kind) {
    case Item::Kind::kBegin:
      in_transaction_ = true;
      position_ = {item.lsn, 0};
      commit_time_ = item.commit_time;
      catching_up_ = item.age > kBacklogAge;
      return overlap_.Begin(item.lsn,
                            item.time_is_stable ? std::optional(item.commit_time) : std::nullopt);
    case Item::Kind::kOtherChange:
      ++position_.ordinal;
      break;
    case Item::Kind::kEvent:
      ++position_.ordinal;
      holding_ = !overlap_.Contains(position_);
      return holding_ ? Offer() : absl::OkStatus();
    case Item::Kind::kCommit:
      in_transaction_ = false;
      feedback_.Received(item.lsn, false);
      if (overlap_.passed()) ledger_.Commit(item.lsn);
      break;
    case Item::Kind::kKeepalive:
      feedback_.Received(item.lsn, item.reply_requested);
      if (in_transaction_) break;
      catching_up_ = false;
      if (!alone_) ClearHalt({item.lsn, 0});
      RETURN_IF_ERROR(overlap_.Idle(item.lsn));
      if (overlap_.passed()) ledger_.Idle(item.lsn);
      break;
    case Item::Kind::kNoise:
    case Item::Kind::kNone:
      break;
  }
  return absl::OkStatus();
}

absl::Time Session::CheckpointDue() const {
  const bool waited_for =
      winding_down() || awaits_checkpoint_ ||
      (hurry_to_ > checkpointer_.confirmable() && ledger_.confirmable() >= hurry_to_);
  if (waited_for) return checkpointer_.Due({});
  if (!context_.options.exactly_once) return checkpointer_.Due(kCheckpointInterval);
  const bool backlog = catching_up_ || (in_transaction_ && position_.ordinal > kItemsPerStep);
  return checkpointer_.Due(backlog ? kBacklogCommitInterval : kLiveCommitInterval);
}

void Session::StoreCheckpoint() {
  if (deletions_ && ledger_.confirmable() >= deletions_->first)
    checkpointer_.Amend().set_deleted_rows(std::exchange(deletions_, std::nullopt)->second);
  if (checkpointer_.storing() || (!committing_ && now_ < CheckpointDue())) return;
  if (context_.options.exactly_once) {
    committing_ = true;
    if (!ledger_.empty()) return;
  }
  std::vector<ReceiptBatch> receipts = ledger_.receipts().Take();
  if (!context_.progress.receipts.ok()) receipts.clear();
  if (quarantine_) quarantine_->StoringReceipts();
  context_.store.Store(checkpointer_.Start(now_), std::move(receipts));
}

void Session::Report() {
  if (source_lost_) return;
  if (!reading()) feedback_.ResetSilence(now_);
  if (absl::Status status = feedback_.Step(checkpointer_.confirmable(), now_); !status.ok()) {
    if (feedback_.out_of_patience(now_))
      context_.patience = std::min(2 * context_.patience, absl::Minutes(10));
    source_lost_ = true;
    Fail(std::move(status));
  }
}

void Session::UpdateProgress() {
  Progress& progress = context_.progress;
  progress.received = feedback_.received();
  progress.confirmed = feedback_.confirmed();
  progress.settled_before = holding_ && drained() ? position_ : Position{progress.confirmed};
  progress.rows_without_receipt = context_.control.rows_without_receipt();
  progress.buffered_bytes = ledger_.bytes();
  progress.server_silence = feedback_.silence(now_);
  progress.broker_silence = now_ - broker_heard_;
  if (!ledger_.empty()) {
    progress.oldest_undelivered = ledger_.oldest().commit_time;
  } else if (holding_) {
    progress.oldest_undelivered = commit_time_;
  } else if (!more_to_read_) {
    progress.oldest_undelivered.reset();
  }
  if (winding_down()) return;
  if (paused()) {
    progress.state = State::kPaused;
  } else {
    progress.state = context_.halted_at ? State::kHalted : State::kStreaming;
  }
  progress.problem = context_.halted_at ? context_.halt : absl::OkStatus();
  if (!context_.halted_at) progress.halted_event.clear();
}

}  // namespace walpost::relay
