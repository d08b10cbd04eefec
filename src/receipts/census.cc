#include "receipts/census.h"

#include <algorithm>
#include <atomic>
#include <charconv>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "config/control.h"
#include "format/pg_text.h"

namespace walpost::receipts {
namespace {

// Each table keeps a cursor open until its batch is done.
constexpr size_t kMostTablesInBatch = 500;
constexpr size_t kRowsPerRequest = 50'000;
// Reading a few rows that are not wanted is quicker than asking anew.
constexpr size_t kShortestSkip = 64;

enum Extra : uint8_t { kMarked, kVersion, kCallers };

uint32_t VersionOf(const postgres::ScannedRow& row) {
  const std::string_view text = row.extra[kVersion].bytes;
  uint32_t version = 0;
  std::from_chars(text.begin(), text.end(), version);
  return version;
}

constexpr char kIdIsUnique[] = R"sql(
SELECT FROM pg_index i WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL
  AND indkey[:indnkeyatts - 1] <@ ARRAY(
    SELECT attnum FROM pg_attribute WHERE attrelid = $1 AND attname::text IN ($2, $3)))sql";

}  // namespace

struct Census::Table {
  const Selection& selection;
  std::unique_ptr<postgres::TableScan> scan;
  std::string lead;  // The cursors' names.
  std::string trail;
  size_t read = 0;
  std::optional<size_t> reread;  // Set once the second cursor is open.
  bool finished = false;
  bool id_is_random = false;
  bool id_repeats = false;
};

Census::Census(Connections& connections, postgres::Connection& snapshot,
               std::span<const Selection> selections, const relay::Orders& orders, Options options)
    : connections_(connections),
      snapshot_(snapshot),
      selections_(selections),
      orders_(orders),
      options_(std::move(options)) {}

Census::~Census() = default;

absl::Status Census::Open(const Selection& selection) {
  static std::atomic<uint64_t> cursors = 0;
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections_.Mapper());
  const outbox::Column* const id =
      postgres::FindColumn(selection.shape, connections_.config().outbox().columns().id());
  const bool id_is_random = id != nullptr && id->type_oid == format::oid::kUuid;
  bool id_repeats = false;
  if (id != nullptr && !id_is_random) {
    ASSIGN_OR_RETURN(const postgres::Result unique,
                     snapshot_.Query(kIdIsUnique, {absl::StrCat(selection.table.oid), id->name,
                                                   selection.created}));
    id_repeats = unique.empty();
  }
  // Otherwise it takes the contents to tell which row a receipt is for.
  const bool id_suffices = id_is_random || (!id_repeats && !selection.created.empty());
  postgres::ScanOptions scan{.where = selection.where,
                             .ordered = options_.ordered,
                             .with_filtered = true,
                             .ids_only = options_.ids_only && id_suffices};
  if (options_.extra) scan.extra = options_.extra(selection);
  const bool needs_version = !orders_.skips.empty() || !options_.ids_only;
  scan.extra.insert(scan.extra.begin(), {selection.marked, needs_version ? "xmin" : "NULL"});
  const uint64_t number = ++cursors;
  Table& table = *tables_.emplace_back(std::make_unique<Table>(
      Table{selection, nullptr, absl::StrCat("lead_", number), absl::StrCat("trail_", number)}));
  table.id_is_random = id_is_random;
  table.id_repeats = id_repeats;
  ASSIGN_OR_RETURN(table.scan, postgres::TableScan::Prepare(
                                   snapshot_, selection.table, selection.shape,
                                   connections_.config().outbox(), *mapper, std::move(scan)));
  return table.scan->Declare(table.lead);
}

Event& Census::Add(const outbox::Record& record, const absl::Status& fault) {
  Event& event = events_.Add(record.receipt);
  event.faulty = !fault.ok();
  event.filtered = fault.ok() && record.filtered;
  if (kafka_) kafka_->Add(event.faulty || event.filtered ? nullptr : &record);
  return event;
}

Event& Census::AddRowless(const outbox::Record& record, const absl::Status& fault) {
  Event& event = Add(record, fault);
  event.rowless = event.zoneless = true;
  return event;
}

absl::StatusOr<bool> Census::ReadNext() {
  if (options_.for_kafka && !options_.ids_only && !kafka_ &&
      config::SendsToKafka(connections_.config())) {
    ASSIGN_OR_RETURN(Fingerprinter fingerprinter, Fingerprinter::Create(connections_.config()));
    kafka_.emplace(connections_, std::move(fingerprinter));
  }
  events_.Clear();
  if (kafka_) kafka_->Clear();
  parts_.clear();
  const auto close_finished = [&] {
    std::string sql;
    std::erase_if(tables_, [&](const std::unique_ptr<Table>& table) {
      const bool in_batch = std::ranges::count(parts_, table.get(), &Part::table) > 0;
      if (!table->finished || in_batch) return false;
      absl::StrAppend(&sql, "CLOSE ", table->lead, table->reread ? "; CLOSE " + table->trail : "",
                      ";");
      return true;
    });
    return sql.empty() ? absl::OkStatus() : snapshot_.Execute(sql);
  };
  RETURN_IF_ERROR(close_finished());
  const bool bounded = options_.batch != SIZE_MAX;
  if (bounded) events_.Reserve(options_.batch);
  while (events_.all().size() < options_.batch &&
         (!bounded || parts_.size() < kMostTablesInBatch)) {
    if (tables_.empty() || tables_.back()->finished) {
      if (next_selection_ == selections_.size()) break;
      RETURN_IF_ERROR(Open(selections_[next_selection_++]));
    }
    Table& table = *tables_.back();
    const size_t first = events_.all().size();
    const size_t asked = std::min(kRowsPerRequest, options_.batch - first);
    const auto add = [&](const postgres::ScannedRow& row) -> absl::Status {
      if (connections_.stop().raised()) return Outage("interrupted");
      Event& event = Add(row.record, row.fault);
      event.marked = row.extra[kMarked].bytes == "t";
      event.zoneless = !table.selection.created_has_zone;
      event.id_is_random = table.id_is_random;
      event.id_repeats = table.id_repeats;
      if (orders_.skips.empty()) return absl::OkStatus();
      // An order that names no table cannot tell one table's row from another's.
      const SkipOrder* const order =
          orders_.SkipInTable(row.record.table, row.record.id, VersionOf(row));
      event.skip_ordered = order != nullptr && (!order->table().empty() || event.faulty ||
                                                table.selection.is_only_table);
      return absl::OkStatus();
    };
    ASSIGN_OR_RETURN(const size_t count, table.scan->Fetch(table.lead, 0, asked, add));
    bar_.Add(count);
    rows_ += count;
    table.read += count;
    table.finished = count < asked;
    if (count == 0) continue;
    if (parts_.empty() || parts_.back().table != &table) parts_.push_back({&table, first});
    parts_.back().end = first + count;
    parts_.back().rows_to_end = table.read;
  }
  return !parts_.empty();
}

absl::Status Census::Revisit(Part& part, size_t end, const Wanted& wanted, const Visit& visit) {
  Table& table = *part.table;
  while (part.next < end) {
    const std::span<Event> events = events_.all();
    if (!wanted(events[part.next])) {
      ++part.next;
      continue;
    }
    size_t last = part.next;
    for (size_t i = last; i < end && i - last < kShortestSkip && i - part.next < kRowsPerRequest;
         ++i) {
      if (wanted(events[i])) last = i;
    }
    if (!table.reread) RETURN_IF_ERROR(table.scan->Declare(table.trail));
    const size_t row = part.rows_to_end - (part.end - part.next);
    const size_t skip = row - table.reread.value_or(0);
    const size_t count = last + 1 - part.next;
    table.reread = row + count;
    const auto show = [&](const postgres::ScannedRow& again) -> absl::Status {
      Event& event = events[part.next++];
      if (connections_.stop().raised()) return Outage("interrupted");
      // Fresh statistics can give the second cursor another plan.
      if (event.identity != again.record.receipt.identity) {
        return Outage("table %s was read in another order the second time",
                      Quoted(table.selection.table.Display()))
            .Hint("Run this again.");
      }
      if (!wanted(event)) return absl::OkStatus();
      return visit(event, {table.selection, again.record, again.fault, VersionOf(again),
                           again.extra.subspan(kCallers)});
    };
    ASSIGN_OR_RETURN(const size_t read, table.scan->Fetch(table.trail, skip, count, show));
    if (read < count)
      return Outage("a foreign table changed while it was read").Hint("Run this again.");
  }
  return absl::OkStatus();
}

absl::Status Census::Revisit(const Wanted& wanted, const Visit& visit) {
  for (Part& part : parts_) RETURN_IF_ERROR(Revisit(part, part.end, wanted, visit));
  return absl::OkStatus();
}

absl::Status Census::RevisitBefore(const outbox::Record& record, const Wanted& wanted,
                                   const Visit& visit) {
  const std::span<const Event> events = events_.all();
  const Event* const own = events_.Find(record.receipt);
  const size_t index = own == nullptr ? SIZE_MAX : own - events.data();
  for (Part& part : parts_) {
    if (part.next == part.end || part.table->selection.table.Display() != record.table) continue;
    size_t end = part.next;
    if (index < part.end && part.end - index <= part.rows_to_end) {
      end = index;
    } else {
      // Its own row is not among these, so only its time places it.
      while (end < part.end && events[end].created_us != outbox::Receipt::kUnknownTime &&
             events[end].created_us < record.receipt.created_us) {
        ++end;
      }
    }
    RETURN_IF_ERROR(Revisit(part, end, wanted, visit));
  }
  return absl::OkStatus();
}

}  // namespace walpost::receipts
