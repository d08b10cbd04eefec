#pragma once

#include "command/sender.h"
#include "receipts/census.h"
#include "receipts/vantage.h"

// Whether rows were delivered. This is the only place that decides it, and it goes by evidence: a
// receipt, the record in Kafka, the event in quarantine or in the slot.
namespace walpost::receipts {

struct Inquiry {
  // Whether a copy of the slot is read for rows that the relay has yet to pass. Without that, they
  // all count as in flight.
  enum class Slot : uint8_t { kNever, kIfPossible, kAlways };
  enum class Kafka : uint8_t { kNever, kIfAllowed, kForLacking, kForAll };

  Slot slot = Slot::kAlways;
  Kafka kafka = Kafka::kForLacking;
  // A healthy relay has caught up by then, even an idle one.
  absl::Duration patience = absl::Seconds(2);
  absl::Time slot_deadline = absl::InfiniteFuture();  // Monotonic.
  // Looks through all receipts for ids that were reused, as whoever would send a row must.
  bool finds_reuse = false;
  // The batch may lack later rows of its rows' keys.
  bool partial = false;
};

// Gives each event of the census's batch its fate.
absl::Status Inquire(Connections& connections, Vantage& vantage, Census& census,
                     const Inquiry& inquiry);

// The cheapest part of that, which leaves other events' fate unknown. With `stored_after`, it reads
// only the receipts stored since.
absl::Status AskReceipts(Connections& connections, EventSet& events,
                         std::optional<absl::Time> stored_after = std::nullopt);

// Writes receipts for what an inquiry has found out by other means.
absl::Status RecordFindings(EventSet& events, Sender& sender);

// Puts on record how many rows lack a receipt, for status and the metrics. With `all`, the count is
// of the whole outbox and replaces other finders'. A role that may not write is no error.
absl::Status ReportShortfall(Connections& connections, const std::string& finder, uint64_t rows,
                             bool all = false);

}  // namespace walpost::receipts
