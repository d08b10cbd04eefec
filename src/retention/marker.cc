#include "retention/marker.h"

#include <glog/logging.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/retry.h"
#include "base/status.h"
#include "postgres/marked_table.h"
#include "receipts/inquiry.h"

namespace walpost::retention {
namespace {

using postgres::Connection;
using postgres::MarkedTable;
using receipts::Event;
using receipts::Fate;

constexpr size_t kBatchRows = 5000;
constexpr absl::Duration kInterval = absl::Milliseconds(500);
// Without a partial index the search reads the whole table, so it gets a tenth of the time.
constexpr int kRestPerSearch = 10;
// A batch of receipts is stamped a little before it can be read.
constexpr absl::Duration kStoringTime = absl::Seconds(2);

constexpr absl::Duration kThoroughInterval = absl::Minutes(1);

bool IsMarkable(const Event& event) { return event.delivered() || event.fate == Fate::kFiltered; }

absl::Status Mark(Connection& connection, const std::vector<MarkedTable>& tables,
                  std::span<const Selection> selections, receipts::Census& census) {
  std::vector<std::string> batch;
  const Selection* selection = nullptr;
  const auto flush = [&] {
    if (batch.empty()) return absl::OkStatus();
    return tables[selection - selections.data()]
        .Mark(connection, std::exchange(batch, {}))
        .status();
  };
  RETURN_IF_ERROR(census.Revisit(IsMarkable, [&](Event&, const receipts::CensusRow& row) {
    if (&row.selection != selection || batch.size() >= kBatchRows) RETURN_IF_ERROR(flush());
    selection = &row.selection;
    batch.emplace_back(row.extra[0].bytes);
    return absl::OkStatus();
  }));
  return flush();
}

// Standbys run this too, and the lock picks one.
absl::Status KeepMarking(const ConfigProvider& provider, const Wiring& wiring,
                         const StopFlag& stop) {
  ASSIGN_OR_RETURN(Config config, provider());
  Connections connections(std::move(config), wiring, stop);
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  Marker marker(connections);
  for (absl::Duration rest; stop.Sleep(rest);) {
    rest = kInterval;
    // The lock is given back after each round, so that a frozen relay seldom has it.
    ASSIGN_OR_RETURN(const postgres::Result locked,
                     connection->Query("SELECT pg_try_advisory_lock(hashtext('walpost sweep'), "
                                       "hashtext($1))",
                                       {connections.config().name()}));
    if (!locked[0].Bool(0)) continue;
    RETURN_IF_ERROR(marker.Round());
    rest = std::max(rest, marker.wasted() * kRestPerSearch);
    RETURN_IF_ERROR(connection->Execute("SELECT pg_advisory_unlock_all()"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Marker::Tally> Marker::MarkRows(receipts::Vantage* vantage) {
  ASSIGN_OR_RETURN(Connection* const connection, connections_.Postgres());
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections_.Mapper());
  ASSIGN_OR_RETURN(const std::vector<MarkedTable> tables,
                   MarkedTable::FindAll(*connection, connections_.config(), *mapper));
  ASSIGN_OR_RETURN(std::vector<Selection> selections, SelectRows(connections_, {}));
  if (!std::ranges::equal(tables, selections, [](const auto& marked, const auto& selected) {
        return marked.table.oid == selected.table.oid;
      })) {
    return Outage("the outbox's tables have just changed");
  }
  for (size_t i = 0; i < tables.size(); ++i) {
    selections[i].where += " AND " + tables[i].unsent;
    if (vantage == nullptr && border_)
      selections[i].where += " AND NOT " + postgres::WrittenBefore(*border_);
  }
  // Waiting for the relay again would have it store a checkpoint, on a quiet database too.
  if (vantage != nullptr && !vantage->passed && border_) {
    ASSIGN_OR_RETURN(
        const postgres::UnsentRows newer,
        FindUnsent(*snapshot_, tables, {}, "NOT " + postgres::WrittenBefore(*border_)));
    vantage->passed = !newer.any;
  }
  const relay::Orders no_orders;
  receipts::Census census(connections_, *snapshot_, selections,
                          vantage != nullptr ? vantage->stream.control.orders : no_orders,
                          {.batch = receipts::Census::kBoundedBatch,
                           .for_kafka = vantage != nullptr,
                           .extra = [&](const Selection& selection) {
                             return std::vector{tables[&selection - selections.data()].address};
                           }});
  Tally tally;
  wasted_ = absl::ZeroDuration();
  while (true) {
    const absl::Time began = MonotonicNow();
    ASSIGN_OR_RETURN(const bool more, census.ReadNext());
    const absl::Duration searched = MonotonicNow() - began;
    receipts::EventSet& events = census.events();
    if (vantage == nullptr) {
      RETURN_IF_ERROR(receipts::AskReceipts(connections_, events, stored_after_));
    } else if (more) {
      RETURN_IF_ERROR(receipts::Inquire(connections_, *vantage, census,
                                        {.slot = receipts::Inquiry::Slot::kNever,
                                         .kafka = receipts::Inquiry::Kafka::kIfAllowed}));
      Sender sender(connections_);
      RETURN_IF_ERROR(receipts::RecordFindings(events, sender));
    }
    const auto marked = std::ranges::count_if(events.all(), IsMarkable);
    if (marked == 0) wasted_ += searched;
    if (!more) return tally;
    tally.marked += marked;
    for (const Event& event : events.all()) {
      tally.lacking += event.lacking() ? 1 : 0;
      tally.waiting += event.fate == Fate::kParked || event.fate == Fate::kInFlight ? 1 : 0;
    }
    connection->set_timeout(absl::InfiniteDuration());
    RETURN_IF_ERROR(Mark(*connection, tables, selections, census));
    connection->set_timeout(Connection::kDefaultTimeout);
  }
}

absl::Status Marker::Round() {
  if (!snapshot_) {
    RETURN_IF_ERROR(YieldToDdl(connections_));
    ASSIGN_OR_RETURN(snapshot_,
                     Connection::Open(connections_.config().postgres(), connections_.stop()));
  }
  const absl::Time began = MonotonicNow();
  const absl::Time stored_after = absl::Now() - kStoringTime;
  ASSIGN_OR_RETURN(const postgres::Result oldest,
                   snapshot_->Query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
                                    "SELECT pg_snapshot_xmin(pg_current_snapshot())"));
  std::optional<receipts::Vantage> vantage;
  if (began >= thorough_due_ && budget_.allows()) {
    ASSIGN_OR_RETURN(vantage, receipts::Vantage::Take(connections_));
  }
  ASSIGN_OR_RETURN(const Tally tally, MarkRows(vantage ? &*vantage : nullptr));
  RETURN_IF_ERROR(snapshot_->Execute("COMMIT"));
  stored_after_ = stored_after;
  const bool any_left = tally.waiting + tally.lacking > 0;
  if (!any_left || (vantage && vantage->passed)) border_ = static_cast<uint32_t>(oldest[0].Int(0));
  if (vantage) {
    budget_.Spend(tally.marked == 0 ? MonotonicNow() - began : wasted_);
    thorough_due_ = absl::InfiniteFuture();
  }
  // Under traffic some rows are always on their way, which alone is no reason to look closer.
  if (any_left) {
    const bool stuck = tally.marked == 0 || (vantage && vantage->passed);
    thorough_due_ = std::min(thorough_due_, began + (stuck ? kStoringTime : kThoroughInterval));
  }
  if (!vantage || (any_left && !vantage->passed)) return absl::OkStatus();
  return receipts::ReportShortfall(connections_, "marker", tally.lacking);
}

absl::StatusOr<std::unique_ptr<Worker>> StartMarker(const ConfigProvider& provider,
                                                    const Wiring& wiring) {
  ASSIGN_OR_RETURN(const Config config, provider());
  if (config.outbox().columns().sent().empty() || config.source() == Config::POLL) return nullptr;
  return std::make_unique<Worker>([provider, &wiring](const StopFlag& stop) {
    const auto warn = [](const absl::Status& failure, bool is_new) {
      LOG_IF(WARNING, is_new) << "cannot mark rows as sent: " << OneLine(failure);
      return true;
    };
    Retry(stop, [&] { return KeepMarking(provider, wiring, stop); }, warn).IgnoreError();
  });
}

}  // namespace walpost::retention
