#include "quarantine/keeper.h"

#include <glog/logging.h>

#include <algorithm>
#include <limits>

#include "absl/strings/str_replace.h"
#include "base/clock.h"
#include "base/status.h"
#include "postgres/quote.h"
#include "postgres/table_access.h"
#include "quarantine/parked_rows.h"
#include "sql/quarantine.h"
#include "walpost/config.pb.h"

namespace walpost::quarantine {
namespace {

// A commit waits for synchronous standbys.
constexpr absl::Duration kTimeout = absl::Seconds(30);
// Counting a large table is slow, so it gets one part in this many of the time.
constexpr int kCountingShare = 50;

// The row's lock orders parkings, so a higher mark implies every parking with a lower one.
constexpr const char* kRaiseMark = R"sql(
INSERT INTO {marks} AS old VALUES ($1, pg_current_wal_insert_lsn())
ON CONFLICT (relay) DO UPDATE SET parked_lsn = greatest(excluded.parked_lsn, old.parked_lsn + 1))sql";

// It hops from lane to lane in the index, so its cost does not grow with the rows in each.
constexpr const char* kLanes = R"sql(
WITH RECURSIVE heads (hash, lane, stuck, commit_lsn, ordinal) AS (
  SELECT ''::bytea, NULL::bytea, NULL::boolean, NULL::pg_lsn, NULL::bigint
  UNION ALL
  SELECT next.* FROM heads, LATERAL (
    SELECT sha256(e.lane), e.lane, e.problem IS NOT NULL, e.commit_lsn, e.ordinal FROM {events} e
    WHERE e.relay = $1 AND sha256(e.lane) > heads.hash ORDER BY 1, 4, 5 LIMIT 1) next)
SELECT lane, stuck, heads.commit_lsn, heads.ordinal, tail.* FROM heads, LATERAL (
  SELECT e.commit_lsn, e.ordinal FROM {events} e WHERE e.relay = $1 AND sha256(e.lane) = heads.hash
  ORDER BY 1 DESC, 2 DESC LIMIT 1) tail)sql";

constexpr char kRelease[] = R"sql(
SELECT %s FROM (
  SELECT *, sum(length(record)) OVER (ORDER BY commit_lsn, ordinal) - length(record) AS bytes_before
  FROM (
    SELECT e.*, bool_or(problem IS NOT NULL)
                OVER (PARTITION BY free.lane ORDER BY commit_lsn, ordinal) AS held
    FROM unnest($2::bytea[]) free (lane), LATERAL (
      SELECT * FROM {events} e
      WHERE relay = $1 AND sha256(e.lane) = sha256(free.lane)
        AND (commit_lsn, ordinal) <= ($3::pg_lsn, $4::bigint)
      ORDER BY commit_lsn, ordinal LIMIT $5) e) heads
  WHERE NOT held) unheld
WHERE bytes_before < $6 ORDER BY commit_lsn, ordinal)sql";

constexpr const char* kAddPolledRows = R"sql(
ALTER TABLE {events} ADD COLUMN polled_row text;
CREATE INDEX ON {events} (hashtext(polled_row)) WHERE polled_row IS NOT NULL;)sql";

relay::Position PositionAt(const postgres::Result::Row& row, int column) {
  return {row.Position(column), static_cast<uint64_t>(row.Int(column + 1))};
}

}  // namespace

absl::StatusOr<QuarantineKeeper> QuarantineKeeper::Open(postgres::Connection& connection,
                                                        const Config& config,
                                                        std::vector<postgres::MarkedTable> polled) {
  ASSIGN_OR_RETURN(QuarantineTables tables, QuarantineTables::Of(config));
  connection.set_timeout(kTimeout);
  // The slot passes what is parked, so that must be as durable as the database can make it. A
  // frozen relay must not keep its successor out. The table's statistics are mostly out of date,
  // and only its indexes keep each request short.
  RETURN_IF_ERROR(
      connection.Execute("SET synchronous_commit = on; SET idle_in_transaction_session_timeout = "
                         "'10s'; SET enable_seqscan = off; SET enable_bitmapscan = off"));
  ASSIGN_OR_RETURN(const bool exist, tables.Exist(connection, postgres::RowUse::kAll));
  QuarantineKeeper keeper(connection, std::move(tables), config.name(), std::move(polled));
  RETURN_IF_ERROR(keeper.tables_.CheckRights(connection));
  if (!exist) RETURN_IF_ERROR(keeper.CreateTables());
  RETURN_IF_ERROR(keeper.CheckTables());
  // Tables that only another role can close are no reason to stop delivering.
  const absl::Status closed = postgres::RestrictToOutboxReaders(
      keeper.connection_, config, {keeper.tables_.events, keeper.tables_.marks});
  LOG_IF(WARNING, !closed.ok()) << OneLine(closed);
  return keeper;
}

absl::Status QuarantineKeeper::CreateTables() {
  // Its last block does by hand what Open does next, and has the names in strings.
  const absl::string_view script = sql::quarantine;
  absl::Status created = connection_.Execute(absl::StrReplaceAll(
      script.substr(0, script.find("\nDO ")), {{"public.walpost_quarantine_mark", tables_.marks},
                                               {"public.walpost_quarantine", tables_.events}}));
  LOG_IF(INFO, created.ok()) << "created table " << tables_.events;
  return WithContext(created, "could not create the quarantine table " + tables_.events);
}

// Otherwise the first bad event would be the one to find these out.
absl::Status QuarantineKeeper::CheckTables() {
  // A poller carries on from the last position, wherever that came from.
  if (!polled_.empty()) return AddPolledRows();
  ASSIGN_OR_RETURN(
      const postgres::Result foreign,
      Query("SELECT max(commit_lsn) > pg_current_wal_insert_lsn() FROM {events} WHERE relay = $1"));
  if (!foreign[0].Bool(0)) return absl::OkStatus();
  return ConfigError("table %s holds events that were parked on another server", tables_.events)
      .Detail("Their positions lie past the end of this server's WAL, so they have no order here.")
      .Hint("Remove each with walpost quarantine drop, and send it with walpost replay --id.");
}

absl::Status QuarantineKeeper::AddPolledRows() {
  ASSIGN_OR_RETURN(const bool has_column, tables_.ShowPolledRows(connection_));
  if (has_column) return absl::OkStatus();
  absl::Status added = connection_.Execute(tables_.Fill(kAddPolledRows));
  if (!AccessError.Is(added)) return added;
  return ConfigError("table %s lacks a column that polling needs", tables_.events)
      .Hint("Have its owner run:%s",
            absl::StrReplaceAll(tables_.Fill(kAddPolledRows), {{"\n", " "}}));
}

absl::StatusOr<postgres::Result> QuarantineKeeper::Query(
    const std::string& sql, postgres::Connection::Parameters parameters) {
  parameters.emplace(parameters.begin(), relay_);
  return connection_.Query(tables_.Fill(sql), parameters);
}

absl::StatusOr<relay::QuarantineReply> QuarantineKeeper::Carry(
    const relay::QuarantineRequest& request) {
  if (!request.park.empty() || !request.delivered.empty() || !request.problems.empty())
    RETURN_IF_ERROR(Change(request));
  relay::QuarantineReply reply;
  RETURN_IF_ERROR(ReadLanes(reply));
  if (request.release_through) RETURN_IF_ERROR(Release(*request.release_through, reply));
  return reply;
}

absl::Status QuarantineKeeper::Change(const relay::QuarantineRequest& request) {
  RETURN_IF_ERROR(connection_.Execute("BEGIN"));
  if (!request.park.empty()) {
    // A polled row stays unmarked while it is parked, so a lost parking loses nothing.
    if (polled_.empty()) RETURN_IF_ERROR(Query(kRaiseMark).status());
    RETURN_IF_ERROR(InsertParked(connection_, tables_.events, relay_, request.park));
  }
  for (const auto& [position, problem] : request.problems) {
    RETURN_IF_ERROR(
        Query("UPDATE {events} SET problem = $4 WHERE (relay, commit_lsn, ordinal) = ($1, $2, $3)",
              {position.commit_lsn.ToString(), std::to_string(position.ordinal), problem})
            .status());
  }
  if (!request.delivered.empty())
    RETURN_IF_ERROR(tables_.Remove(connection_, relay_, request.delivered, polled_).status());
  return connection_.Execute("COMMIT");
}

absl::Status QuarantineKeeper::ReadLanes(relay::QuarantineReply& reply) {
  ASSIGN_OR_RETURN(const postgres::Result lanes, Query(kLanes));
  for (const postgres::Result::Row& row : lanes)
    reply.lanes[postgres::FromBytea(row.View(0))] = {PositionAt(row, 2), PositionAt(row, 4),
                                                     row.Bool(1)};
  ASSIGN_OR_RETURN(const postgres::Result mark,
                   Query("SELECT parked_lsn FROM {marks} WHERE relay = $1"));
  if (!mark.empty()) reply.mark = mark[0].Position(0);

  if (lanes.empty()) {
    count_ = 0;
  } else if (const absl::Time start = MonotonicNow(); start >= next_count_ || count_ == 0) {
    ASSIGN_OR_RETURN(const postgres::Result count,
                     Query("SELECT count(*) FROM {events} WHERE relay = $1"));
    count_ = count[0].Int(0);
    next_count_ = start + kCountingShare * (MonotonicNow() - start);
  }
  reply.events = count_;
  return absl::OkStatus();
}

absl::Status QuarantineKeeper::Release(relay::Position through, relay::QuarantineReply& reply) {
  std::vector<std::string> free;
  for (const auto& [name, lane] : reply.lanes) {
    if (!lane.stuck && lane.first <= through) free.push_back(postgres::ToBytea(name));
  }
  if (free.empty()) return absl::OkStatus();
  const uint64_t ordinal = std::min<uint64_t>(through.ordinal, std::numeric_limits<int64_t>::max());
  const size_t each = std::max<size_t>(1, relay::kQuarantineBatchEvents / free.size());
  ASSIGN_OR_RETURN(
      const postgres::Result rows,
      Query(absl::StrFormat(kRelease, kParkedColumns),
            {postgres::ArrayOf(free), through.commit_lsn.ToString(), std::to_string(ordinal),
             std::to_string(each), std::to_string(relay::kQuarantineBatchBytes)}));
  for (const postgres::Result::Row& row : rows) {
    ASSIGN_OR_RETURN(reply.released.emplace_back(), ReadParked(row));
  }
  return absl::OkStatus();
}

}  // namespace walpost::quarantine
