#pragma once

#include <memory>
#include <optional>

#include "base/worker.h"
#include "command/connections.h"
#include "receipts/vantage.h"
#include "retention/budget.h"

// The sent marker under the WAL source. The table itself says what is left to mark, so neither a
// crash nor a row that shows late makes a mark go missing.
namespace walpost::retention {

// Marks the rows that have a receipt.
class Marker {
 public:
  // `connections` must outlive it.
  explicit Marker(Connections& connections) : connections_(connections) {}

  // Mostly it looks only at rows and receipts that are new. At first, and now and then while rows
  // stay unmarked, it looks at all, and in Kafka too.
  absl::Status Round();
  // How long the last round read rows without finding any to mark.
  absl::Duration wasted() const { return wasted_; }

 private:
  struct Tally {
    uint64_t marked = 0;
    uint64_t waiting = 0;  // These may yet get a receipt.
    uint64_t lacking = 0;
  };

  // Without a vantage, it goes by new receipts alone.
  absl::StatusOr<Tally> MarkRows(receipts::Vantage* vantage);

  Connections& connections_;
  std::optional<postgres::Connection> snapshot_;
  Budget budget_;
  absl::Time thorough_due_ = absl::InfinitePast();
  // Rows from before this transaction are marked, or left to thorough rounds.
  std::optional<uint32_t> border_;
  absl::Time stored_after_;
  absl::Duration wasted_;
};

// Keeps marking until the worker is destroyed. Null if there is no marker, or a poller marks.
absl::StatusOr<std::unique_ptr<Worker>> StartMarker(const ConfigProvider& provider,
                                                    const Wiring& wiring);

}  // namespace walpost::retention
