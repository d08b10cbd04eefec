#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "command/progress_bar.h"
#include "command/selection.h"
#include "receipts/event_set.h"
#include "receipts/kafka_search.h"

namespace walpost::receipts {

struct CensusRow {
  const Selection& selection;
  const outbox::Record& record;
  const absl::Status& fault;  // Why the row cannot be sent, if it cannot.
  uint32_t version = 0;       // Its xmin.
  outbox::Row extra;
};

// The rows of a snapshot as events, a batch at a time. It keeps no more of a row than an Event, and
// reads again those that are to be acted on.
class Census {
 public:
  // For work that must not take more memory as a table grows.
  static constexpr size_t kBoundedBatch = 100'000;

  struct Options {
    size_t batch = SIZE_MAX;
    bool ordered = false;
    bool ids_only = false;
    bool for_kafka = true;  // Whether the events can be looked for there.
    // SQL expressions to read beside each row of a selection.
    std::function<std::vector<std::string>(const Selection&)> extra;
  };
  using Wanted = std::function<bool(const Event&)>;
  using Visit = std::function<absl::Status(Event&, const CensusRow&)>;

  // All must outlive this. `snapshot` must be in a transaction.
  Census(Connections& connections, postgres::Connection& snapshot,
         std::span<const Selection> selections, const relay::Orders& orders, Options options);
  ~Census();

  // Replaces the events with those of the next rows. False if there are none.
  absl::StatusOr<bool> ReadNext();
  // Adds an event that has no row in the snapshot.
  Event& AddRowless(const outbox::Record& record, const absl::Status& fault);

  EventSet& events() { return events_; }
  // Null without for_kafka, or with another destination.
  KafkaSearch* kafka() { return kafka_ ? &*kafka_ : nullptr; }
  std::span<const Selection> selections() const { return selections_; }
  uint64_t rows() const { return rows_; }

  // Reads again, in the same order, the wanted rows of the batch that have not been revisited.
  absl::Status Revisit(const Wanted& wanted, const Visit& visit);
  // Only those of its table that come before this event of the stream.
  absl::Status RevisitBefore(const outbox::Record& record, const Wanted& wanted,
                             const Visit& visit);

 private:
  // One selection's scan.
  struct Table;
  // Its rows in this batch.
  struct Part {
    Table* table = nullptr;
    size_t next = 0;  // The first event that has not been revisited.
    size_t end = 0;
    size_t rows_to_end = 0;  // Of the scan, up to that.
  };

  absl::Status Open(const Selection& selection);
  Event& Add(const outbox::Record& record, const absl::Status& fault);
  absl::Status Revisit(Part& part, size_t end, const Wanted& wanted, const Visit& visit);

  Connections& connections_;
  postgres::Connection& snapshot_;
  const std::span<const Selection> selections_;
  const relay::Orders& orders_;
  const Options options_;
  size_t next_selection_ = 0;
  std::vector<std::unique_ptr<Table>> tables_;
  std::vector<Part> parts_;
  EventSet events_;
  std::optional<KafkaSearch> kafka_;
  uint64_t rows_ = 0;
  ProgressBar bar_{"reading the table", 0};
};

}  // namespace walpost::receipts
