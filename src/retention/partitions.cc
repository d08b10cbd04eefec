#include "retention/partitions.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/units.h"
#include "format/pg_text.h"
#include "postgres/errors.h"
#include "postgres/quote.h"
#include "postgres/table_access.h"

namespace walpost::retention {
namespace {

using postgres::Identifier;
using postgres::Literal;

// Inserts queue behind a lock that is being waited for.
constexpr absl::Duration kLockTimeout = absl::Milliseconds(50);
constexpr int kAttempts = 4;

constexpr const char* kLayout = R"sql(
SELECT pg_has_role(c.relowner, 'USAGE')
FROM pg_partitioned_table p JOIN pg_class c ON c.oid = p.partrelid
JOIN pg_attribute a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
WHERE p.partrelid = $1 AND p.partstrat = 'r' AND p.partnatts = 1 AND a.attname = $2)sql";

// The catalog gives bounds only as SQL. A default partition has neither, and MINVALUE is none.
constexpr const char* kBounds = R"sql(
WITH part AS (
  SELECT n.nspname, c.relname, substring(bound FROM $$FROM \('([^']+)'\)$$)::timestamptz AS low,
         substring(bound FROM $$TO \('([^']+)'\)$$)::timestamptz AS high
  FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
  JOIN pg_namespace n ON n.oid = c.relnamespace, pg_get_expr(c.relpartbound, c.oid) bound
  WHERE i.inhparent = $1))sql";

constexpr const char* kEndingBy = " SELECT * FROM part WHERE high <= $2 ORDER BY high";

// A local day is 23 or 25 hours long when the clocks change.
constexpr const char* kComing = R"sql(,
newest AS (SELECT low, high FROM part WHERE isfinite(high) ORDER BY high DESC LIMIT 1),
plan AS (
  SELECT coalesce(high, date_trunc('day', now())) AS start,
         CASE WHEN low IS NULL OR NOT isfinite(low) THEN '1 day'
              WHEN high - low BETWEEN '23 hours' AND '25 hours' THEN '1 day'
              ELSE age(high, low) END AS width
  FROM (SELECT) one LEFT JOIN newest ON true)
SELECT NULL, left($2, 45) || '_p' ||
             to_char(low, CASE WHEN width < '1 day' THEN 'YYYYMMDD_HH24MI' ELSE 'YYYYMMDD' END),
       low, low + width
FROM plan,
     generate_series(start, now() + least(greatest('7 days', 2 * width), 200 * width), width) low
WHERE low + width > now() ORDER BY low)sql";

// PostgreSQL reads the whole default partition while writers wait. This much takes under 50 ms.
constexpr int64_t kLargestDefaultBytes = 16 << 20;

// Of the newest sibling: its replica identity and storage parameters, which a partition does not
// get from its parent. An index is matched through the parent's index. Also the default's size.
constexpr const char* kSiblings = R"sql(
SELECT c.relreplident, array_to_string(c.reloptions, ', '),
       (SELECT up.inhparent FROM pg_index x JOIN pg_inherits up ON up.inhrelid = x.indexrelid
        WHERE x.indrelid = c.oid AND x.indisreplident),
       (SELECT sum(pg_relation_size(relid)) FROM pg_partitioned_table, pg_partition_tree(partdefid)
        WHERE partrelid = $1 AND partdefid <> 0)
FROM pg_class c WHERE c.oid = coalesce(
  (SELECT max(inhrelid) FROM pg_inherits JOIN pg_class k ON k.oid = inhrelid
   WHERE inhparent = $1 AND k.relkind = 'r'), $1))sql";

enum SiblingColumn : uint8_t { kIdentity, kOptions, kIdentityIndex, kDefaultBytes };

absl::Status TakeAfter(postgres::Connection& connection, const std::string& partition,
                       const postgres::Result::Row& sibling) {
  const auto alter = [&](const std::string& change) {
    return connection.Execute("ALTER TABLE " + partition + " " + change);
  };
  if (!sibling.IsNull(kOptions)) RETURN_IF_ERROR(alter("SET (" + sibling.Text(kOptions) + ")"));
  if (sibling.View(kIdentity) == "d") return absl::OkStatus();
  if (sibling.View(kIdentity) == "n") return alter("REPLICA IDENTITY NOTHING");
  ASSIGN_OR_RETURN(const postgres::Result index,
                   connection.Query(R"sql(
      SELECT relname FROM pg_inherits JOIN pg_index ON indexrelid = inhrelid
      JOIN pg_class ON oid = indexrelid WHERE inhparent = $1::oid AND indrelid = $2::regclass)sql",
                                    {absl::StrCat(sibling.Oid(kIdentityIndex)), partition}));
  // An index that only the sibling has cannot be copied, and FULL keeps its writers working.
  return alter(index.empty() ? "REPLICA IDENTITY FULL"
                             : "REPLICA IDENTITY USING INDEX " + Identifier(index[0].View(0)));
}

}  // namespace

std::string Partition::Sql() const { return Identifier(schema, name); }

absl::Status InBriefTransaction(postgres::Connection& connection, absl::Duration lock_timeout,
                                const std::function<absl::Status()>& work) {
  for (int attempt = 1;; ++attempt) {
    RETURN_IF_ERROR(connection.Execute(
        absl::StrCat("BEGIN; SET LOCAL lock_timeout = ", absl::ToInt64Milliseconds(lock_timeout))));
    absl::Status status = work();
    if (status.ok()) return connection.Execute("COMMIT");
    if (!connection.broken()) status.Update(connection.Execute("ROLLBACK"));
    const std::string state = postgres::SqlState(status);
    if (state != "55P03" && state != "40P01") return status;
    if (attempt == kAttempts) {
      return InUse("another transaction holds a lock on it")
          .Hint("Run this again once that transaction has ended.");
    }
    absl::SleepFor(absl::Milliseconds(100));
  }
}

absl::StatusOr<DatePartitions::Layout> DatePartitions::Inspect() {
  ASSIGN_OR_RETURN(
      const postgres::Result owned,
      connection_.Query(kLayout, {absl::StrCat(selection_.table.oid), selection_.created}));
  if (owned.empty()) return Layout::kOther;
  return owned[0].Bool(0) ? Layout::kOurs : Layout::kAnotherRoles;
}

absl::StatusOr<std::vector<Partition>> DatePartitions::List(const char* query,
                                                            const std::string& parameter) {
  ASSIGN_OR_RETURN(const postgres::Result rows,
                   connection_.Query(absl::StrCat(kBounds, query),
                                     {absl::StrCat(selection_.table.oid), parameter}));
  const auto micros = [](std::string_view text) {
    return absl::ToUnixMicros(format::ParseTimestamp(text).value_or(absl::InfinitePast()));
  };
  std::vector<Partition> partitions;
  for (const postgres::Result::Row row : rows) {
    partitions.push_back({row.IsNull(0) ? selection_.table.schema : row.Text(0), row.Text(1),
                          row.Text(2), row.Text(3), micros(row.View(2)), micros(row.View(3))});
  }
  return partitions;
}

absl::StatusOr<std::vector<Partition>> DatePartitions::Coming() {
  return List(kComing, selection_.table.name);
}

absl::StatusOr<std::vector<Partition>> DatePartitions::EndingBy(absl::Time cutoff) {
  return List(kEndingBy,
              absl::FormatTime(std::max(cutoff, absl::UnixEpoch()), absl::UTCTimeZone()));
}

std::string DatePartitions::RowsOf(const Partition& partition) const {
  const std::string column = Identifier(selection_.created);
  std::string before_end = column + " < " + Literal(partition.to);
  if (partition.from.empty()) return before_end;
  return column + " >= " + Literal(partition.from) + " AND " + before_end;
}

absl::Status DatePartitions::Create(const Partition& partition) {
  ASSIGN_OR_RETURN(const postgres::Result sibling,
                   connection_.Query(kSiblings, {absl::StrCat(selection_.table.oid)}));
  if (const int64_t bytes = sibling[0].Int(kDefaultBytes); bytes > kLargestDefaultBytes) {
    return InUse("the default partition takes %s, and writers would wait while it was read",
                 HumanSize(bytes))
        .Hint("Once it is pruned, shrink it with VACUUM; or create the partition at a quiet time.");
  }
  return InBriefTransaction(connection_, kLockTimeout, [&] {
    RETURN_IF_ERROR(connection_.Execute(absl::StrFormat(
        "CREATE TABLE %s PARTITION OF %s FOR VALUES FROM (%s) TO (%s)", partition.Sql(),
        selection_.table.Sql(), Literal(partition.from), Literal(partition.to))));
    RETURN_IF_ERROR(TakeAfter(connection_, partition.Sql(), sibling[0]));
    return postgres::RestrictToOutboxReaders(connection_, {&selection_.table, 1},
                                             {partition.Sql()});
  });
}

absl::Status DatePartitions::Restrict() {
  ASSIGN_OR_RETURN(const auto ours, postgres::OwnPartitions(connection_, selection_.table));
  return postgres::RestrictToOutboxReaders(connection_, {&selection_.table, 1}, ours);
}

absl::StatusOr<PartitionContents> ContentsOf(postgres::Connection& connection,
                                             const Partition& partition) {
  // A partition has policies of its own, and must never just seem empty.
  ASSIGN_OR_RETURN(const postgres::Result sums,
                   connection.Query("SET LOCAL row_security = off; "
                                    "SELECT count(*), coalesce(sum(xmin::text::bigint), 0) FROM " +
                                    partition.Sql()));
  return PartitionContents{static_cast<uint64_t>(sums[0].Int(0)), sums[0].Text(1)};
}

absl::Status DatePartitions::Drop(std::span<Doomed> partitions) {
  const auto drop = [&]() -> absl::Status {
    std::vector<std::string> unchanged;
    for (Doomed& doomed : partitions) {
      // This waits for transactions that have written to it, and holds off only its own writers.
      RETURN_IF_ERROR(connection_.Execute("LOCK " + doomed.partition.Sql() + " IN SHARE MODE"));
      ASSIGN_OR_RETURN(const PartitionContents contents, ContentsOf(connection_, doomed.partition));
      doomed.dropped = contents == doomed.expected;
      if (doomed.dropped) unchanged.push_back(doomed.partition.Sql());
    }
    if (unchanged.empty()) return absl::OkStatus();
    return connection_.Execute("DROP TABLE " + absl::StrJoin(unchanged, ", "));
  };
  absl::Status status = InBriefTransaction(connection_, kLockTimeout, drop);
  for (Doomed& doomed : partitions) doomed.dropped &= status.ok();
  return status;
}

}  // namespace walpost::retention
