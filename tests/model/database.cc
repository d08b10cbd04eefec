#include "model/database.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/status.h"
#include "model/table.h"

namespace walpost::model {
namespace {

using Kind = relay::Item::Kind;

// Messages that fit in the socket. A frozen relay finds them there when it wakes.
constexpr size_t kSocketBuffer = 48;

}  // namespace

struct Database::Stream {
  struct Message {
    absl::Time arrival;
    relay::Item item;
    Event* event;
  };
  struct Report {
    Lsn confirmed;
    bool request_reply;
  };

  Host* host = nullptr;
  std::deque<Message> inbox;
  std::deque<Report> reports;
  size_t transaction = 0;  // The next to send, and how much of it has gone.
  size_t part = 0;
  Lsn sent;
  absl::Time heard;
  bool silent = false;  // Nothing gets through, not even a reset.
  bool reset = false;
};

absl::Status MapEvent(const Event& event, outbox::Record& record) {
  record = {.id = event.id,
            .topic = "topic",
            .key = event.key.empty() ? Bytes() : event.key,
            .filtered = event.flaw == Flaw::kFiltered};
  record.receipt.identity = event.identity();
  if (event.flaw == Flaw::kUnmappable) return Undeliverable("it makes no sense");
  return absl::OkStatus();
}

void Database::MarkRow(const std::string& address) {
  const Event& event = audit_.Find(address);
  if (event.flaw != Flaw::kFiltered) audit_.Receipt(event.identity());
  disk.unmarked.erase(event.identity());
}

void Database::Commit(const std::vector<Insert>& inserts) {
  if (!up()) return;
  // Sizes repeat, so that two histories often commit at the very same LSN.
  Transaction transaction{.commit_lsn = {disk.wal_end.value + (10 * scheduler_.Below(2))},
                          .time = scheduler_.Now() + absl::Microseconds(audit_.events.size() + 1),
                          .published = disk.published};
  disk.wal_end = transaction.end_lsn = {transaction.commit_lsn.value + 10};
  for (const Insert& insert : inserts) {
    if (insert.key == "-") {
      transaction.changes.push_back(nullptr);
      continue;
    }
    const Event*& last = disk.last_of_key[insert.key];
    Event& event = audit_.Add(insert.key, insert.flaw, last);
    // The server never sends these, so nobody can keep their order.
    if (!insert.key.empty() && disk.published) last = &event;
    if (!disk.published) event.previous = nullptr;
    transaction.changes.push_back(&event);
    if (polled) disk.unmarked[event.identity()] = &event;
  }
  if (!inserts.empty()) disk.wal.push_back(std::make_shared<Transaction>(std::move(transaction)));
  Pump();
}

void Database::CutStream(bool silently) {
  for (const std::shared_ptr<Poller>& poller : pollers_) {
    poller->silent |= silently;
    if (!silently && poller->alive) EndPoller(*poller);
  }
  if (stream_ == nullptr) return;
  if (silently) {
    stream_->silent = true;
    return;
  }
  stream_->reset = !stream_->silent;
  std::exchange(stream_, nullptr)->host->wake();
}

void Database::Crash(absl::Duration downtime) {
  CutStream(false);
  ++boots_;
  down_until_ = std::max(down_until_, scheduler_.Now() + downtime);
  if (disk.slot && saved_slot_) disk.slot = saved_slot_;
}

void Database::Promote(bool caught_up) {
  // A synced slot trails even on a standby that has all the WAL.
  if (caught_up) copy_.slot = std::exchange(copy_, disk).slot;
  timeline_ends_[timeline_++] = copy_.wal_end;
  SwitchToCopy();
  disk.wal_end.value += 10;  // The record that ends recovery.
  TakeCopy();
}

void Database::Restore() {
  SwitchToCopy();
  Crash(absl::Seconds(2));
}

void Database::SwitchToCopy() {
  for (size_t lost = copy_.wal.size(); lost < disk.wal.size(); ++lost) {
    for (Event* event : disk.wal[lost]->changes) {
      if (event != nullptr) event->excused = true;
    }
  }
  lost_parked_events |= !polled && copy_.mark < disk.mark;
  rewritten |= copy_.wal_end < disk.wal_end;
  disk = copy_;
  SaveSlot();
  Crash(scheduler_.UpTo(absl::Seconds(1)));
}

absl::Status Database::Reach() const {
  if (!up() || scheduler_.OneIn(error_odds)) return Outage("could not reach PostgreSQL");
  return absl::OkStatus();
}

absl::StatusOr<relay::ServerFacts> Database::Facts() const {
  RETURN_IF_ERROR(Reach());
  relay::ServerFacts facts{.wal_end = disk.wal_end, .timeline_ends = timeline_ends_};
  if (disk.slot) facts.slot = {.confirmed = *disk.slot, .holder_pid = slot_held() ? 1 : 0};
  facts.origin.set_system_id(1);
  facts.origin.set_timeline(timeline_);
  facts.origin.set_publication_oid(1);
  Membership& table = *facts.origin.add_tables();
  table.set_table("outbox");
  table.set_published(disk.published);
  table.set_membership_oid(disk.membership);
  return facts;
}

const Event* Database::Missing(Lsn from, Lsn to) const {
  const auto commit_lsn = [](const auto& transaction) { return transaction->commit_lsn; };
  for (auto at = std::ranges::lower_bound(disk.wal, from, {}, commit_lsn);
       at != disk.wal.end() && (*at)->commit_lsn < to; ++at) {
    relay::Position position{(*at)->commit_lsn};
    for (const Event* event : (*at)->changes) {
      ++position.ordinal;
      if (event != nullptr && event->owed() && (*at)->published && !disk.parked.contains(position))
        return event;
    }
  }
  return nullptr;
}

void Database::Send(const relay::Item& item, Event* event) {
  if (stream_->silent) return;
  std::deque<Stream::Message>& inbox = stream_->inbox;
  const absl::Time arrival =
      scheduler_.Now() +
      (inbox.empty() || scheduler_.OneIn(8) ? scheduler_.Latency() : absl::ZeroDuration());
  inbox.push_back({inbox.empty() ? arrival : std::max(arrival, inbox.back().arrival), item, event});
  if (inbox.size() == 1)
    scheduler_.After(arrival - scheduler_.Now(), [host = stream_->host] { host->wake(); });
}

void Database::Pump() {
  if (stream_ == nullptr || stream_->silent) return;
  Stream& stream = *stream_;
  while (stream.inbox.size() < kSocketBuffer) {
    if (stream.transaction == disk.wal.size()) {
      if (std::exchange(stream.sent, disk.wal_end) < disk.wal_end)
        Send({Kind::kKeepalive, stream.sent});
      return;
    }
    const Transaction& next = *disk.wal[stream.transaction];
    // A keepalive may come at any time, and may name the very start of the next commit.
    stream.sent = std::max(stream.sent, next.commit_lsn);
    if (scheduler_.OneIn(16)) Send({Kind::kKeepalive, stream.sent});
    if (!next.published) {
      ++stream.transaction;
    } else if (const size_t part = stream.part++; part == 0) {
      Send({Kind::kBegin, next.commit_lsn, next.time, scheduler_.Now() - next.time});
    } else if (part <= next.changes.size()) {
      Event* const event = next.changes[part - 1];
      Send({event == nullptr ? Kind::kOtherChange : Kind::kEvent}, event);
    } else {
      Send({Kind::kCommit, next.end_lsn});
      stream.sent = next.end_lsn;
      stream.part = 0;
      ++stream.transaction;
    }
  }
}

void Database::ReadReport(Stream& stream) {
  if (stream.reports.empty()) return;
  const Stream::Report report = stream.reports.front();
  stream.reports.pop_front();
  if (&stream != stream_.get() || stream.silent || !disk.slot) return;
  stream.heard = scheduler_.Now();
  if (report.request_reply) Send({Kind::kKeepalive, stream.sent});
  if (!report.confirmed) return;
  if (const Event* lost = Missing(*disk.slot, report.confirmed))
    audit_.Violate("loss: the slot passed event " + lost->id);
  disk.slot = report.confirmed;
}

void Database::WatchForSilence(const std::shared_ptr<Stream>& stream) {
  if (stream != stream_) return;
  const absl::Duration silence = scheduler_.Now() - stream->heard;
  if (silence >= sender_timeout) return CutStream(false);
  if (silence >= sender_timeout / 2)
    Send({.kind = Kind::kKeepalive, .lsn = stream->sent, .reply_requested = true});
  scheduler_.After(sender_timeout / 4, [this, stream] { WatchForSilence(stream); });
}

absl::StatusOr<bool> Database::Source::Open() {
  RETURN_IF_ERROR(database_.Reach());
  const Disk& disk = database_.disk;
  if (!disk.slot) return false;
  if (database_.slot_held()) return InUse("the slot is in use");
  database_.stream_ = stream_ = std::make_shared<Stream>();
  stream_->host = &host_;
  stream_->heard = database_.scheduler_.Now();
  stream_->transaction = std::ranges::count_if(
      disk.wal, [&](const auto& transaction) { return transaction->commit_lsn < *disk.slot; });
  database_.WatchForSilence(stream_);
  database_.Pump();
  return true;
}

absl::StatusOr<relay::ServerFacts> Database::Source::Inspect() {
  if (stream_ != nullptr && stream_ != database_.stream_) return Outage("lost the slot");
  return database_.Facts();
}

absl::Time Database::Source::readable_at() const {
  if (stream_ == nullptr) return absl::InfiniteFuture();
  if (!stream_->inbox.empty()) return stream_->inbox.front().arrival;
  return stream_->reset ? absl::InfinitePast() : absl::InfiniteFuture();
}

absl::Status Database::Source::Next(relay::Item& item) {
  item = {};
  if (readable_at() > database_.scheduler_.Now()) return absl::OkStatus();
  if (stream_->inbox.empty()) return Outage("lost the connection to PostgreSQL");
  item = stream_->inbox.front().item;
  event_ = stream_->inbox.front().event;
  stream_->inbox.pop_front();
  if (stream_ == database_.stream_) database_.Pump();
  return absl::OkStatus();
}

absl::Status Database::Source::Map(relay::Position /*position*/, outbox::Record& record) {
  return MapEvent(*event_, record);
}

absl::Status Database::Source::Report(Lsn /*received*/, Lsn confirmed, bool request_reply) {
  if (stream_->reset && database_.scheduler_.OneIn(2)) return Outage("broken pipe");
  stream_->reports.push_back({confirmed, request_reply});
  database_.scheduler_.After(
      database_.scheduler_.Latency(),
      [&database = database_, stream = stream_] { database.ReadReport(*stream); });
  return absl::OkStatus();
}

void Database::Source::Close(bool gracefully) {
  const std::shared_ptr<Stream> stream = std::exchange(stream_, nullptr);
  if (stream == nullptr) return;
  while (gracefully && !stream->reports.empty()) database_.ReadReport(*stream);
  database_.scheduler_.After(database_.scheduler_.Latency(), [&database = database_, stream] {
    if (stream == database.stream_ && !stream->silent) database.stream_.reset();
  });
}

relay::QuarantineReply Database::Carry(const relay::QuarantineRequest& request) {
  for (const relay::ParkedEvent& event : request.park) disk.parked.emplace(event.position, event);
  for (const relay::Position& position : request.delivered) {
    const auto row = disk.parked.extract(position);
    if (row && polled) MarkRow(row.mapped().polled_row);
  }
  for (const auto& [position, problem] : request.problems) {
    if (const auto row = disk.parked.find(position); row != disk.parked.end())
      row->second.problem = problem;
  }
  if (!request.park.empty()) {
    Commit({});
    disk.mark = disk.wal_end;
  }
  relay::QuarantineReply reply{.mark = disk.mark, .events = disk.parked.size()};
  std::set<std::string> held;
  const size_t batch = 1 + scheduler_.Below(12);
  for (const auto& [position, event] : disk.parked) {
    const relay::Lane head = {position, position, !event.problem.empty()};
    reply.lanes.try_emplace(event.lane, head).first->second.last = position;
    if (head.stuck) held.insert(event.lane);
    if (position <= request.release_through && !held.contains(event.lane) &&
        reply.released.size() < batch) {
      reply.released.push_back(event);
    }
  }
  return reply;
}

void Database::Quarantine::Submit(relay::QuarantineRequest request) {
  if (link_ == nullptr) link_ = std::make_shared<Link>(Link{database_.boots_});
  if (std::exchange(link_->busy, true)) database_.audit_.Violate("seam: two requests at once");
  Scheduler& scheduler = database_.scheduler_;
  // The request may be carried out after its sender has gone, or without its sender hearing.
  scheduler.After(scheduler.Latency(), [this, link = link_, request = std::move(request)] {
    absl::StatusOr<relay::QuarantineReply> reply = Outage("lost the connection to PostgreSQL");
    if (link->boot == database_.boots_ && database_.Reach().ok()) reply = database_.Carry(request);
    if (const absl::Status heard = database_.Reach(); !heard.ok()) reply = heard;
    database_.scheduler_.After(database_.scheduler_.Latency(), [this, link, reply] {
      link->reply = reply;
      host_.wake();
    });
  });
}

absl::StatusOr<std::optional<relay::QuarantineReply>> Database::Quarantine::Poll() {
  if (link_ == nullptr || !link_->reply) return std::optional<relay::QuarantineReply>();
  link_->busy = false;
  ASSIGN_OR_RETURN(relay::QuarantineReply reply, *std::exchange(link_->reply, std::nullopt));
  return std::optional(std::move(reply));
}

}  // namespace walpost::model
