#include "polling/batch_reader.h"

#include <algorithm>
#include <memory_resource>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"
#include "postgres/scan.h"

namespace walpost::polling {
namespace {

using Lot = relay::PolledTable::Lot;

constexpr size_t kMostRows = 10'000;
constexpr size_t kMostBytes = size_t{16} << 20;
// A query cannot be cut short without losing the locks, so batches grow until their size is known.
constexpr size_t kGrowth = 16;
// Small enough that sending keeps up with reading.
constexpr size_t kRowsInLot = 256;
constexpr size_t kBytesInLot = 256 << 10;

enum Extra : uint8_t { kAddress, kName, kVersion, kCreated };

// Copies scanned rows, whose bytes last only until the next.
class LotBuilder {
 public:
  void Add(const postgres::ScannedRow& scanned) {
    relay::PolledRow& row = rows_.emplace_back(
        relay::PolledRow{scanned.record, scanned.fault, std::string(scanned.extra[kAddress].bytes),
                         std::string(scanned.extra[kName].bytes)});
    std::ignore = absl::SimpleAtoi(ToAbsl(scanned.extra[kVersion].bytes), &row.version);
    if (int64_t us = 0; absl::SimpleAtoi(ToAbsl(scanned.extra[kCreated].bytes), &us))
      row.created = absl::FromUnixMicros(us);
    outbox::Record& record = row.record;
    for (std::string_view* text : {&record.id, &record.topic, &record.table}) Keep(*text);
    Keep(record.key);
    Keep(record.value);
    for (outbox::Header& header : record.headers) {
      Keep(header.name);
      Keep(header.value);
    }
  }
  bool empty() const { return rows_.empty(); }
  bool full() const { return rows_.size() >= kRowsInLot || bytes_ >= kBytesInLot; }
  Lot Take() {
    bytes_ = 0;
    return {std::exchange(rows_, {}), std::exchange(memory_, std::make_shared<Memory>())};
  }

 private:
  using Memory = std::pmr::monotonic_buffer_resource;

  void Keep(std::string_view& text) {
    char* const copy = static_cast<char*>(memory_->allocate(text.size() + 1, 1));
    text = {copy, text.copy(copy, text.size())};
    bytes_ += text.size();
  }
  void Keep(Bytes& bytes) {
    if (bytes) Keep(*bytes);
  }

  std::vector<relay::PolledRow> rows_;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
  size_t bytes_ = 0;
};

}  // namespace

absl::Status BatchReader::Read(const relay::PolledTable::Request& request, const Give& give) {
  if (request.again) {
    next_ = last_;
    limit_ = 1;
  }
  bool gave = false;
  for (; !gave && next_ < tables_.size(); ++next_) {
    const postgres::MarkedTable& marked = tables_[next_];
    std::string mine = shares_.Condition(marked);
    if (!request.skipped.empty()) {
      absl::StrAppendFormat(&mine, " AND %s <> ALL (%s::text[])", marked.address,
                            postgres::Literal(postgres::ArrayOf(request.skipped)));
    }
    // Far cheaper than a scan that finds nothing.
    ASSIGN_OR_RETURN(const postgres::UnsentRows unsent,
                     FindUnsent(connection_, {&marked, 1}, {}, mine));
    if (!unsent.any) continue;
    gave = true;
    last_ = next_;
    ASSIGN_OR_RETURN(const bool left, ReadBatch(marked.unsent + " AND " + mine, give));
    any_left_ |= left;
  }
  const bool round_ended = next_ == tables_.size();
  // A round that began in the middle has not seen the first tables.
  any_left_ |= request.again;
  exhausted_ = round_ended && !std::exchange(any_left_, false);
  if (round_ended) next_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<bool> BatchReader::ReadBatch(const std::string& where, const Give& give) {
  const bool parks = table().unsent != table().unmarked;
  const postgres::ScanOptions options{
      .where = where,
      .extra = {table().address, parks ? table().name : "NULL", "xmin",
                absl::StrFormat(
                    "CASE WHEN isfinite(%1$s) THEN (date_part('epoch', %1$s) * 1e6)::bigint END",
                    table().created)},
      .limit = limit_,
      .with_filtered = true};
  LotBuilder lot;
  size_t rows = 0;
  size_t bytes = 0;
  const auto visit = [&](const postgres::ScannedRow& row) {
    if (bytes >= kMostBytes) return absl::OkStatus();
    ++rows;
    bytes += row.record.size();
    lot.Add(row);
    if (lot.full()) give(lot.Take());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ScanTable(connection_, table().table, config_, mapper_, options, visit));
  if (!lot.empty()) give(lot.Take());
  const bool left = std::cmp_equal(rows, limit_) || bytes >= kMostBytes;
  const size_t fitting = bytes == 0 ? kMostRows : rows * kMostBytes / bytes;
  limit_ = static_cast<int>(std::clamp<size_t>(std::min(fitting, limit_ * kGrowth), 1, kMostRows));
  return left;
}

}  // namespace walpost::polling
