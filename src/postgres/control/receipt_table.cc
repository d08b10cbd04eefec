#include "postgres/control/receipt_table.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "config/control.h"
#include "postgres/quote.h"
#include "relay/receipt_batches.h"

namespace walpost::postgres {
namespace {

constexpr const char* kAdd = R"sql(
INSERT INTO {receipts}
  (relay, destination, stored_at, format_version, kind, oldest_us, newest_us, receipts)
VALUES ($1, {destination}, $2, $3, $4, $5, $6, $7))sql";

constexpr char kDeclare[] = R"sql(
DECLARE batches NO SCROLL CURSOR FOR
SELECT format_version, kind, oldest_us, newest_us, receipts FROM {receipts}
WHERE relay = $1 AND destination = {destination} AND stored_at %s $2
  AND coalesce(oldest_us <= $4 AND newest_us >= $3, true)
ORDER BY stored_at, id)sql";
// A batch is at most a megabyte of text.
constexpr const char* kFetch = "FETCH 16 IN batches";

constexpr const char* kExpire = R"sql(
DELETE FROM {receipts} WHERE relay = $1 AND stored_at < $2 AND stored_at <= coalesce(
  (SELECT stored_at FROM {receipts} WHERE relay = $1 ORDER BY 1 OFFSET 5000 LIMIT 1), $2))sql";

// Under light traffic a batch has one receipt, and its row takes ten times that space. The joined
// row has the latest time, so a search for recent batches finds it. An empty batch stays, since it
// tells since when there have been receipts.
constexpr const char* kJoin = R"sql(
WITH small AS (
  DELETE FROM {receipts} WHERE relay = $1 AND stored_at > $2 AND stored_at <= $3
    AND destination = {destination} AND format_version = 1
    AND length(receipts) BETWEEN 1 AND 700 RETURNING *)
INSERT INTO {receipts}
  (relay, destination, stored_at, format_version, kind, oldest_us, newest_us, receipts)
SELECT $1, {destination}, max(stored_at), 1, kind, min(oldest_us), max(newest_us),
       string_agg(receipts, ''::bytea ORDER BY stored_at, id)
FROM small GROUP BY kind, oldest_us IS NULL, date_trunc('minute', stored_at))sql";

std::string TimeText(absl::Time time) {
  if (time <= absl::UnixEpoch()) return "-infinity";
  if (time == absl::InfiniteFuture()) return "infinity";
  return absl::FormatTime("%Y-%m-%d %H:%M:%E6S+00", time, absl::UTCTimeZone());
}

std::optional<std::string> NumberIf(bool present, int64_t number) {
  return present ? std::optional(absl::StrCat(number)) : std::nullopt;
}

ReceiptBatch BatchOf(const Result::Row& row) {
  ReceiptBatch batch;
  batch.set_format_version(static_cast<uint32_t>(row.Int(0)));
  batch.set_kind(static_cast<ReceiptBatch::Kind>(row.Int(1)));
  if (!row.IsNull(2)) batch.set_oldest_us(row.Int(2));
  if (!row.IsNull(3)) batch.set_newest_us(row.Int(3));
  batch.set_receipts(FromBytea(row.View(4)));
  return batch;
}

}  // namespace

absl::Status ReceiptTable::Prepare() {
  RETURN_IF_ERROR(tables_.Create());
  // Without the right to expire them, receipts would fill the disk.
  RETURN_IF_ERROR(tables_.Query(kExpire, {TimeText(absl::InfinitePast())}).status());
  return Add(std::array{relay::ReceiptBatches::Empty()});
}

absl::Status ReceiptTable::Add(std::span<const ReceiptBatch> batches) {
  if (batches.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(tables_.Create());
  for (const ReceiptBatch& batch : batches) {
    RETURN_IF_ERROR(
        tables_
            .Query(kAdd,
                   {TimeText(absl::Now()), absl::StrCat(batch.format_version()),
                    absl::StrCat(batch.kind()), NumberIf(batch.has_oldest_us(), batch.oldest_us()),
                    NumberIf(batch.has_newest_us(), batch.newest_us()), ToBytea(batch.receipts())})
            .status());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ReceiptTable::Search(Connection& connection, const relay::ReceiptQuery& query,
                                          const char* age,
                                          const std::function<bool(const ReceiptBatch&)>& visit) {
  RETURN_IF_ERROR(tables_
                      .Query(absl::StrFormat(kDeclare, age),
                             {TimeText(query.likely_after), absl::StrCat(query.oldest_us),
                              absl::StrCat(query.newest_us)})
                      .status());
  while (true) {
    ASSIGN_OR_RETURN(const Result rows, connection.Query(kFetch));
    if (rows.empty()) break;
    for (const Result::Row row : rows) {
      const ReceiptBatch batch = BatchOf(row);
      RETURN_IF_ERROR(
          WithContext(relay::CheckFormat(batch), "table " + Printable(tables_.receipts())));
      if (!visit(batch)) return false;
    }
  }
  RETURN_IF_ERROR(connection.Execute("CLOSE batches"));
  return true;
}

absl::Status ReceiptTable::Read(const relay::ReceiptQuery& query,
                                const std::function<bool(const ReceiptBatch&)>& visit) {
  ASSIGN_OR_RETURN(const bool exist, tables_.Exist());
  if (!exist) return absl::OkStatus();
  ASSIGN_OR_RETURN(Connection* const connection, tables_.Connect());
  // In one snapshot, or batches that are joined meanwhile could be missed.
  RETURN_IF_ERROR(connection->Execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"));
  absl::StatusOr<bool> go_on = Search(*connection, query, ">=", visit);
  if (go_on.value_or(false) && query.thorough) go_on = Search(*connection, query, "<", visit);
  absl::Status status = go_on.status();
  status.Update(connection->Execute("ROLLBACK"));
  return status;
}

absl::StatusOr<absl::Time> ReceiptTable::KeptSince() {
  ASSIGN_OR_RETURN(const bool exist, tables_.Exist());
  if (!exist) return absl::InfiniteFuture();
  ASSIGN_OR_RETURN(
      const Result oldest,
      tables_.Query("SELECT (extract(epoch FROM min(stored_at)) * 1000000)::bigint "
                    "FROM {receipts} WHERE relay = $1 AND destination = {destination}"));
  return oldest[0].IsNull(0) ? absl::InfiniteFuture() : absl::FromUnixMicros(oldest[0].Int(0));
}

absl::Status ReceiptTable::Tidy() {
  const absl::Time now = absl::Now();
  const absl::Time expired = now - config::ReceiptsLifetime(tables_.config());
  absl::Status status = tables_.Query(kExpire, {TimeText(expired)}).status();
  if (status.ok()) {
    status =
        tables_.Query(kJoin, {TimeText(std::exchange(joined_until_, now)), TimeText(now)}).status();
  }
  // A relay that may not write receipts still delivers, and says what to grant.
  return AccessError.Is(status) ? absl::OkStatus() : status;
}

}  // namespace walpost::postgres
