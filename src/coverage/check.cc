#include "coverage/check.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/backlog.h"
#include "coverage/relations.h"
#include "receipts/courier.h"
#include "receipts/inquiry.h"

namespace walpost::coverage {
namespace {

using receipts::Event;
using receipts::Fate;

constexpr absl::Duration kWritersPatience = absl::Seconds(2);

// The rows of the relations that have one duty.
class RowCheck {
 public:
  RowCheck(Connections& connections, Gate& gate, receipts::Vantage& vantage, Roster::Duty duty)
      : connections_(connections),
        gate_(gate),
        vantage_(vantage),
        duty_(duty),
        courier_(connections, vantage.stream.control.orders,
                 vantage.stream.server.slot->confirmed) {}

  // Gives false if the relay does not get far enough for that just now.
  absl::StatusOr<bool> Run(postgres::Connection& snapshot,
                           const std::vector<Selection>& selections);

  uint64_t lacking() const { return lacking_; }
  uint64_t unproven() const { return unproven_; }
  uint64_t undecided() const { return undecided_; }
  uint64_t superseded() const { return superseded_; }

 private:
  bool AdvanceTo(relay::Position position) {
    if (const auto store = connections_.Store(); store.ok())
      (*store)->Hurry(position.commit_lsn).IgnoreError();
    return gate_.AdvanceTo(position, connections_.stop());
  }
  enum class Action : uint8_t { kNone, kSend, kLeaveOut, kPassOver, kCount, kAsk };

  bool holding() const { return MonotonicNow() < gate_.deadline(); }
  Action Choose(const Event& event) const;
  absl::Status Note(receipts::EventSet& events);
  absl::StatusOr<bool> Send(receipts::Census& census);

  Connections& connections_;
  Gate& gate_;
  receipts::Vantage& vantage_;
  const Roster::Duty duty_;
  receipts::Courier courier_;
  int64_t oldest_sent_us_ = INT64_MAX;
  uint64_t lacking_ = 0;
  uint64_t unproven_ = 0;
  uint64_t undecided_ = 0;
  uint64_t superseded_ = 0;
};

RowCheck::Action RowCheck::Choose(const Event& event) const {
  if (!event.lacking()) return Action::kNone;
  if (event.fate == Fate::kPassedOver) return Action::kCount;
  const bool missing = event.fate == Fate::kMissing;
  if (duty_ == Roster::INHERITED) return missing ? Action::kPassOver : Action::kCount;
  const PostgresConfig::Existing choice = connections_.config().postgres().existing_rows();
  if (duty_ != Roster::SEND_MISSING && event.marked) return Action::kLeaveOut;
  // A row that is younger than one with a receipt is not from before walpost: the checkpoint has
  // been lost.
  if (duty_ == Roster::ADOPTED && choice == PostgresConfig::SKIP)
    return event.created_us > oldest_sent_us_ ? Action::kCount : Action::kLeaveOut;
  if (duty_ == Roster::ADOPTED && choice == PostgresConfig::ASK) return Action::kAsk;
  // An edit is no event.
  const bool harmless = !event.superseded && !event.marked && !event.maybe_edited;
  return harmless && (missing || duty_ == Roster::SEND_ALL) ? Action::kSend : Action::kCount;
}

absl::Status RowCheck::Note(receipts::EventSet& events) {
  Sender& sender = courier_.sender();
  for (const Event& event : events.all()) {
    if (event.delivered() && event.has_receipt)
      oldest_sent_us_ = std::min(oldest_sent_us_, event.created_us);
  }
  for (const Event& event : events.all()) {
    const Action action = Choose(event);
    if (action == Action::kLeaveOut)
      RETURN_IF_ERROR(sender.Note(ReceiptBatch::LEFT, event.receipt()));
    if (action == Action::kPassOver)
      RETURN_IF_ERROR(sender.Note(ReceiptBatch::PASSED_OVER, event.receipt()));
    if (action < Action::kPassOver) continue;
    ++lacking_;
    if (event.fate == Fate::kUnproven) ++unproven_;
    if (action == Action::kAsk) ++undecided_;
    if (action == Action::kCount && event.fate == Fate::kMissing && event.superseded) ++superseded_;
  }
  return receipts::RecordFindings(events, sender);
}

// The stream and the rows take turns, so that each key's events keep their order.
absl::StatusOr<bool> RowCheck::Send(receipts::Census& census) {
  const auto wanted = [&](const Event& event) { return Choose(event) == Action::kSend; };
  if (std::ranges::none_of(census.events().all(), wanted)) return true;
  if (vantage_.stream.control.orders.pause) return false;
  relay::Position turn;
  bool stuck = false;
  const auto send = [&](Event&, const receipts::CensusRow& row) -> absl::Status {
    stuck = !AdvanceTo(turn);
    return stuck ? absl::Status(Outage("the relay has halted")) : courier_.Send(row);
  };
  absl::Status sent;
  const auto take_turn = [&](const postgres::PeekedEvent& event) {
    turn = event.position;
    sent = census.RevisitBefore(event.record, wanted, send);
    if (sent.ok()) sent = courier_.Flush();
    return sent.ok() && holding();
  };
  if (holding() && !vantage_.passed)
    RETURN_IF_ERROR(PeekSlot(connections_, vantage_.stream, {.until = vantage_.end}, take_turn));
  turn = {vantage_.end};
  if (sent.ok()) sent = census.Revisit(wanted, send);
  if (stuck) return false;
  RETURN_IF_ERROR(sent);
  RETURN_IF_ERROR(courier_.Flush());
  return true;
}

absl::StatusOr<bool> RowCheck::Run(postgres::Connection& snapshot,
                                   const std::vector<Selection>& selections) {
  receipts::Census census(
      connections_, snapshot, selections, vantage_.stream.control.orders,
      {.batch = receipts::Census::kBoundedBatch, .ordered = duty_ != Roster::INHERITED});
  while (true) {
    if (!vantage_.passed && !holding()) {
      vantage_.passed = AdvanceTo({vantage_.end});
      if (!vantage_.passed) return false;
    }
    ASSIGN_OR_RETURN(const bool more, census.ReadNext());
    if (!more) break;
    RETURN_IF_ERROR(receipts::Inquire(connections_, vantage_, census,
                                      {.kafka = receipts::Inquiry::Kafka::kIfAllowed,
                                       .patience = absl::ZeroDuration(),
                                       .slot_deadline = gate_.deadline(),
                                       .finds_reuse = duty_ != Roster::INHERITED,
                                       .partial = true}));
    RETURN_IF_ERROR(Note(census.events()));
    ASSIGN_OR_RETURN(const bool sent, Send(census));
    if (!sent) return false;
  }
  LOG_IF(WARNING, courier_.sent() > 0)
      << "sent rows that the slot did not carry: " << HumanCount(courier_.sent());
  return true;
}

absl::Status AskAboutRows(const std::vector<Selection>& selections, uint64_t rows) {
  return Failure("table %s holds rows that are older than the slot",
                 Quoted(selections.front().table.Display()))
      .Detail("Nothing shows that %s of them were sent.", HumanCount(rows))
      .Hint(
          "Run walpost init --existing send to send them, or walpost init --existing skip to leave "
          "them.");
}

absl::Status ReportSuperseded(const std::vector<Selection>& selections, uint64_t rows) {
  return Failure("table %s holds rows that the slot did not carry",
                 Quoted(selections.front().table.Display()))
      .Detail("%s of them would overwrite newer events of their keys in a compacted topic.",
              HumanCount(rows))
      .Hint("Run walpost verify --repair.");
}

class Round {
 public:
  Round(Connections& connections, Gate& gate) : connections_(connections), gate_(gate) {}

  absl::StatusOr<Checked> Run(Roster::Duty first_duty);

 private:
  absl::Status Record(Roster::Duty first_duty);
  // Takes out of `unchecked` those that are not done with.
  absl::Status CheckRows(std::vector<Unchecked>& unchecked);
  absl::Status ProveHorizon();

  Connections& connections_;
  Gate& gate_;
  StreamFacts stream_;
  Checked checked_;
  uint64_t lacking_ = 0;
  uint64_t unproven_ = 0;
};

absl::Status Round::Record(Roster::Duty first_duty) {
  ASSIGN_OR_RETURN(stream_, connections_.ReadStream());
  RETURN_IF_ERROR(stream_.server.setup);
  const Roster* const known = stream_.control.RosterOf(stream_.server.origin);
  const int64_t since_us = stream_.control.keeps_receipts()
                               ? stream_.control.checkpoint->receipts_since_us()
                           : known != nullptr ? known->receipts_since_us()
                                              : 0;
  checked_.roster = UpdateRoster(known, stream_.server, first_duty, since_us, absl::Now());
  if (known != nullptr && known->SerializeAsString() == checked_.roster.SerializeAsString())
    return absl::OkStatus();
  return StoreRoster(connections_, checked_.roster);
}

absl::Status Round::CheckRows(std::vector<Unchecked>& unchecked) {
  ASSIGN_OR_RETURN(const std::vector<Unchecked> filled, WithoutEmpty(connections_, unchecked));
  if (filled.empty()) return absl::OkStatus();
  for (const Roster::Duty duty :
       {Roster::SEND_ALL, Roster::SEND_MISSING, Roster::ADOPTED, Roster::INHERITED}) {
    ASSIGN_OR_RETURN(const std::vector<Selection> selections,
                     SelectRelations(connections_, stream_.server, filled, duty));
    if (selections.empty()) continue;
    if (duty == Roster::INHERITED) gate_.Open();
    ASSIGN_OR_RETURN(postgres::Connection snapshot, OpenSnapshot(connections_));
    ASSIGN_OR_RETURN(receipts::Vantage vantage, receipts::Vantage::Take(connections_));
    RETURN_IF_ERROR(vantage.doubt);
    RowCheck check(connections_, gate_, vantage, duty);
    const absl::StatusOr<bool> done = check.Run(snapshot, selections);
    lacking_ += check.lacking();
    unproven_ += check.unproven();
    absl::Status problem = done.status();
    if (Outage.Is(problem)) return problem;
    if (problem.ok() && check.undecided() > 0)
      problem = AskAboutRows(selections, check.undecided());
    if (problem.ok() && check.superseded() > 0)
      problem = ReportSuperseded(selections, check.superseded());
    if (duty == Roster::INHERITED && AccessError.Is(problem)) {
      // These were never this relay's to send, and it must go on delivering as before.
      LOG(WARNING) << "cannot check rows that were sent without receipts: " << OneLine(problem);
      ++unproven_;
      continue;
    }
    if (!done.ok()) {
      problem = WithContext(problem, "cannot send the rows of table " +
                                         Quoted(selections.front().table.Display()) +
                                         " that the slot may not have carried");
    }
    checked_.problem.Update(problem);
    checked_.complete &= done.value_or(true);
    if (problem.ok() && *done) continue;
    std::erase_if(unchecked, [&](const Unchecked& one) { return one.duty == duty; });
  }
  return absl::OkStatus();
}

absl::Status Round::ProveHorizon() {
  ASSIGN_OR_RETURN(const absl::Time kept_since, (*connections_.Store())->ReceiptsKeptSince());
  stream_.control.roster = checked_.roster;
  const absl::Time begin = receipts::ReceiptsBegin(stream_, kept_since);
  if (begin != absl::InfiniteFuture())
    checked_.roster.set_proven_since_us(absl::ToUnixMicros(begin));
  return absl::OkStatus();
}

absl::StatusOr<Checked> Round::Run(Roster::Duty first_duty) {
  RETURN_IF_ERROR(connections_.LockSlot());
  RETURN_IF_ERROR(Record(first_duty));
  if (std::ranges::count(stream_.server.relations, relay::RelationFacts::Obstacle::kUnpublished,
                         &relay::RelationFacts::obstacle) > 0) {
    // Or the stream would bring a relation's new rows before its older ones are sent.
    if (MonotonicNow() >= gate_.deadline()) gate_.Close();
    gate_.AwaitTurn(connections_.stop());
    ASSIGN_OR_RETURN(const bool published, PublishDescendants(connections_, stream_.server));
    if (published) RETURN_IF_ERROR(Record(first_duty));
  }
  checked_.problem = FindObstacle(stream_.server);
  std::vector<Unchecked> unchecked = FindUnchecked(checked_.roster, stream_.server);
  if (unchecked.empty() || !stream_.control.keeps_receipts()) return checked_;
  ASSIGN_OR_RETURN(const bool writers_ended,
                   AwaitWriters(connections_, unchecked, kWritersPatience));
  RETURN_IF_ERROR(CheckRows(unchecked));
  const bool all = unchecked.size() == stream_.server.relations.size();
  if (all || lacking_ > stream_.control.rows_without_receipt())
    RETURN_IF_ERROR(receipts::ReportShortfall(connections_, "audit", lacking_, all));
  if (!writers_ended || unchecked.empty()) return checked_;
  MarkChecked(unchecked, checked_.roster);
  if (all && unproven_ == 0) RETURN_IF_ERROR(ProveHorizon());
  RETURN_IF_ERROR(StoreRoster(connections_, checked_.roster));
  return checked_;
}

}  // namespace

absl::StatusOr<Checked> CheckOutbox(Connections& connections, Gate& gate, Roster::Duty first_duty) {
  return Round(connections, gate).Run(first_duty);
}

}  // namespace walpost::coverage
