#include "receipts/inquiry.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/status.h"
#include "command/backlog.h"
#include "quarantine/tables.h"
#include "relay/halt.h"

namespace walpost::receipts {
namespace {

bool AnyUnexplained(EventSet& events) {
  return std::ranges::any_of(events.all(),
                             [](const Event& event) { return event.fate >= Fate::kLeftOut; });
}

absl::Status ReadReceipts(Connections& connections, EventSet& events,
                          const std::function<void(relay::ReceiptQuery&)>& adjust) {
  std::optional<relay::ReceiptQuery> query = events.Wanted();
  if (!query) return absl::OkStatus();
  adjust(*query);
  ASSIGN_OR_RETURN(relay::ControlStore* const store, connections.Store());
  absl::Status read =
      store->ReadReceipts(*query, [&](const ReceiptBatch& batch) { return events.Apply(batch); });
  if (!AccessError.Is(read)) return read;
  LOG(WARNING) << "cannot read the receipts: " << OneLine(read);
  return absl::OkStatus();
}

absl::Status AskSlot(Connections& connections, const Vantage& vantage, EventSet& events,
                     absl::Time deadline) {
  ProgressBar bar("reading what the slot still holds", 0);
  absl::Status nameless;
  const auto note = [&](const postgres::PeekedEvent& peeked) {
    bar.Add();
    if (relay::IsUndecided(peeked.fault)) return true;
    events.Learn(outbox::Digest::Of(peeked.record.receipt), Fate::kInFlight);
    // An event of which nothing can be read could be that of any row.
    if (peeked.fault.ok() || peeked.record.receipt.identity != 0 || !peeked.record.id.empty())
      return true;
    const std::string name = peeked.position.ToString();
    if (!vantage.stream.control.orders.skips.contains(name))
      nameless = relay::OfferingSkip(peeked.fault, name);
    return nameless.ok();
  };
  // Even what the checkpoint calls delivered counts: a restored server reuses those positions.
  absl::Status read =
      PeekSlot(connections, vantage.stream, {.until = vantage.end, .deadline = deadline}, note);
  read.Update(nameless);
  return WithContext(read, "could not see which events are in flight");
}

absl::Status AskQuarantine(Connections& connections, Census& census) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  return quarantine::ForEachParked(
      *connection, connections.config(), [&](const relay::ParkedEvent& parked) {
        if (parked.receipt.identity != 0)
          return census.events().Learn(outbox::Digest::Of(parked.receipt), Fate::kParked);
        for (const Selection& selection : census.selections()) {
          const uint64_t table = outbox::StableHash(selection.table.Display());
          census.events().Learn(outbox::Digest::Of(outbox::Receipt::OfId(table, parked.id, {})),
                                Fate::kParked);
        }
      });
}

// Gives whether it is known which events are on their way. An event goes from the slot into
// quarantine, and from either to a receipt, so the three are asked in that order.
absl::StatusOr<bool> AskRelay(Connections& connections, Vantage& vantage, Census& census,
                              const Inquiry& inquiry) {
  EventSet& events = census.events();
  RETURN_IF_ERROR(AskReceipts(connections, events));
  if (!AnyUnexplained(events)) return true;
  RETURN_IF_ERROR(vantage.Await(connections, inquiry.patience));
  bool known = vantage.passed;
  if (!known && inquiry.slot != Inquiry::Slot::kNever) {
    const absl::Status read = AskSlot(connections, vantage, events, inquiry.slot_deadline);
    if (inquiry.slot == Inquiry::Slot::kAlways) RETURN_IF_ERROR(read);
    known = read.ok();
  }
  RETURN_IF_ERROR(AskQuarantine(connections, census));
  const bool all = inquiry.finds_reuse && AnyUnexplained(events);
  RETURN_IF_ERROR(ReadReceipts(connections, events, [&](relay::ReceiptQuery& query) {
    if (all) query = {.likely_after = query.likely_after};
  }));
  return known;
}

absl::Status AskKafka(Census& census, const Vantage& vantage, const Inquiry& inquiry) {
  const Inquiry::Kafka which = inquiry.kafka;
  if (which == Inquiry::Kafka::kNever || census.kafka() == nullptr) return absl::OkStatus();
  absl::Status searched =
      census.kafka()->Run(census.events().all(), which == Inquiry::Kafka::kForAll, inquiry.partial,
                          vantage.receipts_begin);
  if (which != Inquiry::Kafka::kIfAllowed || !AccessError.Is(searched)) return searched;
  LOG(WARNING) << "cannot look in Kafka for rows that have no receipt: " << OneLine(searched);
  return absl::OkStatus();
}

}  // namespace

absl::Status AskReceipts(Connections& connections, EventSet& events,
                         std::optional<absl::Time> stored_after) {
  return ReadReceipts(connections, events, [&](relay::ReceiptQuery& query) {
    if (!stored_after) return;
    query.likely_after = *stored_after;
    query.thorough = false;
  });
}

absl::Status Inquire(Connections& connections, Vantage& vantage, Census& census,
                     const Inquiry& inquiry) {
  const std::span<Event> events = census.events().all();
  bool flight_is_known = true;
  if (vantage.polled) {
    if (connections.config().delivery().on_undeliverable() == DeliveryConfig::QUARANTINE) {
      RETURN_IF_ERROR(AskReceipts(connections, census.events()));
      RETURN_IF_ERROR(AskQuarantine(connections, census));
    }
    // The mark is the receipt. Others only say what became of an event that was parked.
    for (Event& event : events) {
      event.has_receipt = event.marked;
      if (event.marked) {
        if (event.fate > Fate::kSkipped) event.fate = Fate::kDelivered;
      } else if (event.fate != Fate::kParked) {
        event.fate = event.skip_ordered ? Fate::kSkipped : Fate::kInFlight;
      }
      if (event.filtered) event.fate = Fate::kFiltered;
    }
  } else {
    ASSIGN_OR_RETURN(flight_is_known, AskRelay(connections, vantage, census, inquiry));
  }
  for (Event& event : events) {
    // A backlog is not worth a search of Kafka.
    if (event.fate == Fate::kUnknown && !flight_is_known && !event.filtered &&
        IsWithinReceipts(event, vantage.receipts_begin) &&
        vantage.stream.server.slot->holder_pid != 0) {
      event.fate = Fate::kInFlight;
    }
  }
  RETURN_IF_ERROR(AskKafka(census, vantage, inquiry));
  for (Event& event : events) {
    const Fate before = event.fate;
    if (event.found && before >= Fate::kInFlight &&
        !(vantage.polled && before == Fate::kInFlight)) {
      event.fate = Fate::kDelivered;
    } else if (before == Fate::kUnknown && !flight_is_known && !event.filtered) {
      event.fate = Fate::kInFlight;
    } else if (event.lacking()) {
      event.fate = Conclude(event, vantage.receipts_begin);
    }
    event.has_receipt &= event.fate == before;
  }
  return absl::OkStatus();
}

absl::Status RecordFindings(EventSet& events, Sender& sender) {
  if (sender.polled()) return sender.Flush();
  for (const Event& event : events.all()) {
    if (event.has_receipt) continue;
    if (event.fate == Fate::kDelivered)
      RETURN_IF_ERROR(sender.Note(ReceiptBatch::SENT, event.receipt()));
    if (event.fate == Fate::kSkipped)
      RETURN_IF_ERROR(sender.Note(ReceiptBatch::SKIPPED, event.receipt()));
  }
  return sender.Flush();
}

absl::Status ReportShortfall(Connections& connections, const std::string& finder, uint64_t rows,
                             bool all) {
  if (connections.config().source() == Config::POLL) return absl::OkStatus();
  ASSIGN_OR_RETURN(relay::ControlState control, connections.ReadControl());
  control.shortfalls.try_emplace(finder);
  for (const auto& [name, before] : control.shortfalls) {
    const uint64_t now = name == finder ? rows : all ? 0 : before;
    if (now == before) continue;
    ControlRecord record;
    record.mutable_shortfall()->set_finder(name);
    record.mutable_shortfall()->set_rows(now);
    if (absl::Status written = connections.Write(record); !AccessError.Is(written))
      RETURN_IF_ERROR(written);
  }
  return absl::OkStatus();
}

}  // namespace walpost::receipts
