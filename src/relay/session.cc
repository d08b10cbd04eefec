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
// While we do not read, we cannot see the server ask to shut down. Hanging up releases it. Where
// each new session would write WAL, only the side connections watch for that.
constexpr absl::Duration kLongestStall = absl::Seconds(60);

}  // namespace

Session::Session(SessionContext& context, const Checkpoint& start, const ServerFacts& server)
    : context_(context),
      ledger_(server.slot->confirmed),
      checkpointer_(start, ledger_, context.source.streams_messages(),
                    context.options.store_writes_wal && !context.polls),
      dispatcher_(context, ledger_, checkpointer_, cursor_,
                  server.any_parked || start.parked_lsn() != 0),
      overlap_(server.slot->confirmed, start.last_delivered(), context.source.streams_messages()),
      feedback_(context.source, server.slot->confirmed, context.patience, context.clock.Now()),
      now_(context.clock.Now()),
      last_answer_(now_),
      last_reading_(now_) {
  // Another relay may have dealt with the event meanwhile, or a failover may have lost it.
  if (const std::optional<SessionContext::Halt>& halt = context.halt;
      halt &&
      (overlap_.Contains(halt->position) || halt->position.commit_lsn < server.slot->confirmed ||
       halt->position.commit_lsn >= server.wal_end)) {
    context.halt.reset();
  }
  if (absl::Status status = overlap_.CheckWalEnd(server.wal_end); !status.ok())
    Fail(std::move(status));
}

void Session::Step() {
  now_ = context_.clock.Now();
  CollectNews();
  if (!ended()) Work();
  Report();
  UpdateProgress();
  CheckStalls();
  if (winding_down() && (drained() || now_ >= end_by_)) phase_ = Phase::kEnded;
  // The transaction is given up, perhaps for having taken too long.
  if (ended() && checkpointer_.sealed())
    context_.window.NoteAbort(now_ - checkpointer_.sealed_at());
}

void Session::Work() {
  const auto may_release = [&] { return !winding_down() && !context_.paused(); };
  const uint64_t passed = ledger_.passed();
  if (absl::Status status = dispatcher_.Resume(now_, may_release()); !status.ok())
    Fail(std::move(status));
  if (ledger_.passed() != passed) last_answer_ = now_;
  if (absl::Status status = Read(); Undeliverable.Is(status)) {
    WindDown(std::move(status), context_.options.shutdown_timeout);
  } else if (!status.ok()) {
    Fail(std::move(status));
  }
  StoreCheckpoint();
  dispatcher_.Suspend(may_release());
}

void Session::CheckStalls() {
  const Progress& progress = context_.progress;
  if (progress.broker_silence > kLongestStall) {
    WindDown(Outage("%s has not answered for %s", context_.options.destination,
                    HumanDuration(kLongestStall)),
             {});
  } else if (context_.polls) {
    // Giving up on a mark that waits for a lock would only send its rows again.
    return;
  } else if (progress.store_silence > kLongestStall) {
    WindDown(Outage("no checkpoint could be stored for %s", HumanDuration(kLongestStall)), {});
  } else if (!reading() && now_ - last_reading_ > kLongestStall &&
             !context_.options.store_writes_wal) {
    WindDown(absl::OkStatus(), kFailureGrace);
  }
}

absl::Time Session::deadline() const {
  if (ended() || (winding_down() && drained()) || (reading() && supply_ == Supply::kMore))
    return absl::InfinitePast();
  return std::min({end_by_, dispatcher_.deadline(),
                   checkpointer_.sealed() ? absl::InfiniteFuture() : CheckpointDue(),
                   supply_ == Supply::kLost ? absl::InfiniteFuture() : feedback_.deadline()});
}

void Session::WindDown(absl::Status reason, absl::Duration grace) {
  if (!winding_down() || (ContinuityError.Is(reason) && !ContinuityError.Is(reason_)))
    reason_ = std::move(reason);
  phase_ = std::max(phase_, Phase::kWindingDown);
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
    dispatcher_.NoteNewOrders();
  }
  if (news.receipts_allowed) WindDown(absl::OkStatus(), kFailureGrace);
  if (!news.checkpoint_stored) return;
  if (!dispatcher_.in_flight()) last_answer_ = now_;
  if (checkpointer_.sealed()) context_.window.NoteCommit(now_ - checkpointer_.sealed_at());
  checkpointer_.Stored();
  dispatcher_.NoteStored();
  context_.progress.delivered += std::exchange(unrecorded_, 0);
}

void Session::CollectNews() {
  const bool nothing_owed = !dispatcher_.in_flight() && !checkpointer_.storing();
  deliveries_.acked.clear();
  context_.publisher.Poll(deliveries_);
  if (nothing_owed || !deliveries_.acked.empty()) last_answer_ = now_;
  dispatcher_.TakeReleasedAcks(deliveries_.acked);
  CountDelivered();
  for (const Ticket ticket : deliveries_.acked) ledger_.Ack(ticket);
  CollectControlNews();
  if (deliveries_.failure.ok()) return dispatcher_.NoteAcks();
  dispatcher_.NoteRefusal(deliveries_);
  WindDown(deliveries_.failure, {});
  phase_ = Phase::kEnded;
}

void Session::CountDelivered() {
  const std::vector<Ticket>& acked = deliveries_.acked;
  if (acked.empty()) return;
  const bool awaits_record = context_.options.exactly_once || context_.polls;
  (awaits_record ? unrecorded_ : context_.progress.delivered) += acked.size();
  const absl::Time wall = context_.clock.WallNow();
  // Neighbours mostly share a commit time.
  for (size_t first = 0, end = 0; first < acked.size(); first = end) {
    const absl::Time committed = ledger_.event(acked[first]).commit_time;
    while (end < acked.size() && ledger_.event(acked[end]).commit_time == committed) ++end;
    if (committed != absl::InfiniteFuture())
      context_.progress.latency.Add(wall - committed, end - first);
  }
}

absl::Status Session::Read() {
  if (winding_down()) return absl::OkStatus();
  if (context_.polls && dispatcher_.DropStale()) {
    context_.source.Rewind();
    cursor_ = {};
  }
  if (dispatcher_.holding()) {
    feedback_.ResetSilence(now_);
    RETURN_IF_ERROR(dispatcher_.Offer());
  }
  supply_ = Supply::kMore;
  Item item;
  for (int count = 0; count < kItemsPerStep && reading(); ++count) {
    last_reading_ = now_;
    if (absl::Status status = context_.source.Next(item); !status.ok()) {
      if (!ConfigError.Is(status)) supply_ = Supply::kLost;
      return status;
    }
    if (item.kind == Item::Kind::kNone) {
      supply_ = Supply::kNothing;
      break;
    }
    feedback_.ResetSilence(now_);
    RETURN_IF_ERROR(Handle(item));
  }
  return absl::OkStatus();
}

absl::Status Session::Handle(const Item& item) {
  cursor_.Advance(item);
  switch (item.kind) {
    case Item::Kind::kBegin:
      flow_ = State::kStreaming;
      return overlap_.Begin(item.lsn,
                            item.time_is_stable ? std::optional(item.commit_time) : std::nullopt);
    case Item::Kind::kEvent:
      return overlap_.Contains(cursor_.position()) ? absl::OkStatus() : dispatcher_.Take();
    case Item::Kind::kCommit:
      feedback_.Received(item.lsn, false);
      checkpointer_.Advance(item.lsn);
      if (overlap_.passed()) ledger_.Commit(item.lsn);
      break;
    case Item::Kind::kKeepalive:
      feedback_.Received(item.lsn, item.reply_requested);
      if (cursor_.in_transaction()) break;
      flow_ = item.standing_by ? State::kStandby : State::kStreaming;
      checkpointer_.Advance(item.lsn);
      dispatcher_.NoteIdle(item.lsn);
      RETURN_IF_ERROR(overlap_.Idle(item.lsn));
      if (overlap_.passed()) ledger_.Idle(item.lsn);
      break;
    case Item::Kind::kOtherChange:
    case Item::Kind::kNoise:
    case Item::Kind::kNone:
      break;
  }
  return absl::OkStatus();
}

absl::Time Session::CheckpointDue() const {
  const auto in_reach = [&](Lsn wanted) {
    return wanted > checkpointer_.confirmable() && ledger_.confirmable() >= wanted;
  };
  // A table is read again only once the rows before are marked.
  const bool waited_for = winding_down() || dispatcher_.awaits_checkpoint() || in_reach(target_) ||
                          in_reach(context_.control.awaited) || (context_.polls && ledger_.empty());
  if (waited_for) return checkpointer_.Due({});
  if (!context_.options.exactly_once) return checkpointer_.Due(kCheckpointInterval);
  const bool backlog = cursor_.age() > kBacklogAge ||
                       (cursor_.in_transaction() && cursor_.position().ordinal > kItemsPerStep);
  return checkpointer_.Due(backlog ? kBacklogCommitInterval : kLiveCommitInterval);
}

void Session::StoreCheckpoint() {
  if (deletions_ && ledger_.confirmable() >= deletions_->first)
    checkpointer_.Amend().set_deleted_rows(std::exchange(deletions_, std::nullopt)->second);
  if (checkpointer_.storing() || (!checkpointer_.sealed() && now_ < CheckpointDue())) return;
  if (context_.options.exactly_once) {
    checkpointer_.Seal(now_);
    if (!ledger_.empty()) return;
  }
  std::vector<ReceiptBatch> receipts = ledger_.receipts().Take();
  if (!context_.progress.receipts.ok()) receipts.clear();
  dispatcher_.NoteStoring();
  context_.store.Store(checkpointer_.Start(now_), std::move(receipts));
}

void Session::Report() {
  if (supply_ == Supply::kLost) return;
  // A polled table has nothing to say until its last rows are dealt with.
  if (!reading() || (context_.polls && !drained())) feedback_.ResetSilence(now_);
  if (absl::Status status = feedback_.Step(checkpointer_.confirmable(), now_); !status.ok()) {
    if (feedback_.out_of_patience(now_))
      context_.patience = std::min(2 * context_.patience, absl::Minutes(10));
    supply_ = Supply::kLost;
    Fail(std::move(status));
  }
}

void Session::UpdateProgress() {
  Progress& progress = context_.progress;
  const bool holding = dispatcher_.holding();
  progress.received = feedback_.received();
  progress.confirmed = feedback_.confirmed();
  progress.settled_before =
      holding && drained() ? cursor_.position() : Position{progress.confirmed};
  progress.rows_without_receipt = context_.control.rows_without_receipt();
  progress.buffered_bytes = ledger_.bytes();
  progress.server_silence = feedback_.silence(now_);
  progress.broker_silence = progress.store_silence = absl::ZeroDuration();
  (dispatcher_.in_flight() ? progress.broker_silence : progress.store_silence) =
      now_ - last_answer_;
  if (!ledger_.empty()) {
    progress.oldest_undelivered = ledger_.oldest().commit_time;
  } else if (holding) {
    progress.oldest_undelivered = cursor_.commit_time();
  } else if (supply_ == Supply::kNothing) {
    progress.oldest_undelivered.reset();
  }
  const std::optional<SessionContext::Halt>& halt = context_.halt;
  if (winding_down()) return;
  progress.halted_event = halt ? halt->event : "";
  progress.state = context_.paused() ? State::kPaused : halt ? State::kHalted : flow_;
  progress.problem = halt ? halt->reason : absl::OkStatus();
}

}  // namespace walpost::relay
