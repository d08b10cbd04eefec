#include "control/skip_order.h"

#include <glog/logging.h>

#include <map>
#include <set>

#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "command/backlog.h"
#include "outbox/event_name.h"
#include "receipts/inquiry.h"
#include "relay/continuity.h"

namespace walpost::control {
namespace {

using receipts::Fate;

constexpr absl::Duration kSearchTime = absl::Seconds(10);

struct Candidate {
  SkipOrder order;
  bool waiting = false;
  bool parked = false;
};
using Candidates = std::map<std::string, Candidate>;  // By table.

Candidate& Add(Candidates& candidates, std::string_view table, std::string_view id) {
  Candidate& candidate = candidates[std::string(table)];
  candidate.order.set_table(std::string(table));
  candidate.order.set_event_id(std::string(id));
  return candidate;
}

absl::Status FindRows(Connections& connections, const std::string& typed, Candidates& candidates) {
  ASSIGN_OR_RETURN(const std::vector<Selection> selections,
                   SelectRows(connections, {.ids = {typed}}));
  ASSIGN_OR_RETURN(postgres::Connection snapshot, OpenSnapshot(connections));
  ASSIGN_OR_RETURN(receipts::Vantage vantage, receipts::Vantage::Take(connections));
  const relay::Orders no_orders;
  receipts::Census census(connections, snapshot, selections, no_orders,
                          {.ordered = true, .for_kafka = false});
  RETURN_IF_ERROR(census.ReadNext().status());
  RETURN_IF_ERROR(receipts::Inquire(connections, vantage, census,
                                    {.slot = receipts::Inquiry::Slot::kNever, .patience = {}}));
  return census.Revisit([](const receipts::Event&) { return true; },
                        [&](const receipts::Event& event, const receipts::CensusRow& row) {
                          Candidate& candidate = Add(candidates, row.record.table, row.record.id);
                          candidate.parked |= event.fate == Fate::kParked;
                          if (event.fate < Fate::kInFlight && event.fate != Fate::kSkipped)
                            return absl::OkStatus();
                          // Of several rows with one id, the relay meets the first.
                          if (!std::exchange(candidate.waiting, true))
                            candidate.order.set_row_version(row.version);
                          return absl::OkStatus();
                        });
}

absl::Status FindInSlot(Connections& connections, const StreamFacts& stream,
                        const std::string& typed, Candidates& candidates) {
  const auto note = [&](const postgres::PeekedEvent& event) {
    const std::string id =
        event.record.id.empty() ? event.position.ToString() : std::string(event.record.id);
    if (!outbox::NamesEvent(typed, event.record.table, id)) return true;
    Candidate& candidate = Add(candidates, event.record.table, id);
    candidate.waiting = true;
    if (candidate.order.through_lsn() == 0) {
      candidate.order.set_through_lsn(event.position.commit_lsn.value);
      candidate.order.set_through_ordinal(event.position.ordinal);
    }
    // Another table may have the id too.
    return id == typed && stream.server.origin.tables_size() > 1;
  };
  if (!stream.server.slot || !stream.server.slot->invalidated.empty()) return absl::OkStatus();
  // Whatever broke continuity, recover reads what the slot holds.
  const bool intact = relay::JudgeContinuity(stream.server, stream.control.checkpoint).ok();
  if (intact) return PeekBacklog(connections, stream, stream.server.wal_end, kSearchTime, note);
  return PeekSlot(connections, stream,
                  {.until = stream.server.wal_end, .deadline = MonotonicNow() + kSearchTime}, note);
}

// For an event that could be looked up neither in the slot nor in a table.
absl::Status TakeOnTrust(const StreamFacts& stream, const std::string& typed,
                         Candidates& candidates) {
  std::set<std::string> tables;
  for (const Membership& table : stream.server.origin.tables()) {
    tables.insert(table.table());
    if (const auto id = outbox::IdAfterTable(typed, table.table()))
      Add(candidates, table.table(), *id).waiting = true;
  }
  if (!candidates.empty() || tables.empty()) return absl::OkStatus();
  if (tables.size() > 1) return AmbiguousId(typed, tables);
  Add(candidates, *tables.begin(), typed).waiting = true;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SkipOrder> DraftSkipOrder(Connections& connections, const StreamFacts& stream,
                                         const std::string& typed, const std::string& halted) {
  Candidates candidates;
  // The order needs no right to read the table, and the table may no longer fit.
  const absl::Status rows = FindRows(connections, typed, candidates);
  if (!AccessError.Is(rows) && !ConfigError.Is(rows)) RETURN_IF_ERROR(rows);
  const absl::Status searched = FindInSlot(connections, stream, typed, candidates);
  if (connections.stop().raised()) return Outage("interrupted");
  LOG_IF(WARNING, !searched.ok()) << "could not look for the event in the slot: "
                                  << MessageOf(searched);
  if (!searched.ok() && candidates.empty()) RETURN_IF_ERROR(TakeOnTrust(stream, typed, candidates));
  std::set<std::string> tables;
  for (const auto& [table, candidate] : candidates) tables.insert(table);
  if (tables.size() > 1) return AmbiguousId(typed, tables);
  if (!candidates.empty() && candidates.begin()->second.waiting) {
    SkipOrder order = candidates.begin()->second.order;
    // It covers nothing that is committed from now on.
    if (!searched.ok() && order.through_lsn() == 0)
      order.set_through_lsn(stream.server.wal_end.value);
    return order;
  }
  if (!candidates.empty() && candidates.begin()->second.parked) {
    return Failure("event %s is in quarantine", Quoted(typed))
        .Hint("To give it up: walpost quarantine drop %s", ShellWord(typed));
  }
  return Failure("no undelivered event has the id %s", Quoted(typed))
      .Hint("%s", halted.empty() ? "walpost status names the event that a relay is halted on."
                                 : "The relay is halted on event " + Quoted(halted) + ".");
}

}  // namespace walpost::control
