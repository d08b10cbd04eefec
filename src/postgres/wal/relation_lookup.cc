#include "postgres/wal/relation_lookup.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status.h"
#include "postgres/catalog.h"
#include "postgres/quote.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {
namespace {

using Tie = Lineage::Tie;

// The stream can be ahead of what other sessions see, by as long as a standby takes to answer.
constexpr absl::Duration kVisibilityPatience = absl::Seconds(2);
// Announcements come in bursts, and a connection is not worth keeping between them.
constexpr absl::Duration kIdleTime = absl::Seconds(10);

constexpr const char* kRunning = R"sql(
SELECT FROM pg_locks WHERE locktype = 'transactionid' AND transactionid = $1::xid AND granted
  AND mode = 'ExclusiveLock')sql";

// Joining or leaving a parent updates the entry of each inherited column, such as the id. That of
// the system column ctid stays as it was made.
constexpr const char* kLineage = R"sql(
WITH RECURSIVE up(oid, height) AS (
  SELECT $1::oid, 0
  UNION ALL SELECT inhparent, height + 1 FROM pg_inherits JOIN up ON inhrelid = up.oid),
facts AS (
  SELECT made.xmin IS NOT NULL AS present, tie.xmin = made.xmin AS untouched,
         age(tie.xmin) NOT BETWEEN 0 AND age($2::xid) AS earlier,
         (SELECT bool_or(CASE WHEN c.relkind = 'p'
                   THEN NOT p.pubviaroot OR age(p.xmin) BETWEEN 0 AND age($2::xid)
                   ELSE c.relhassubclass OR age(c.xmin) BETWEEN 0 AND age($2::xid) END)
          FROM pg_class c, pg_publication p WHERE c.oid = ANY ($4::oid[]) AND p.pubname = $5)
           AS had_parts,
         EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
                             parse_ident(nullif($6, '')) part
                 WHERE n.nspname = part[1]::name AND c.relname = part[2]::name AND c.oid <> $1
                   AND c.relkind IN ('r', 'p')) AS taken,
         EXISTS (SELECT FROM pg_inherits i WHERE i.inhrelid = $1 AND i.xmin <> made.xmin
                 AND age(i.xmin) BETWEEN 0 AND age($2::xid) - 1) AS may_have_joined_since
  FROM (SELECT) one LEFT JOIN pg_attribute made ON made.attrelid = $1 AND made.attnum = -1
  LEFT JOIN pg_attribute tie ON tie.attrelid = $1 AND lower(tie.attname) = lower($3) LIMIT 1)
SELECT facts.*, c.oid, n.nspname, c.relname
FROM facts LEFT JOIN (up JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace)
  ON height > 0
ORDER BY height DESC)sql";

absl::StatusOr<RelationLookup::Answer> Look(Connection& catalog, const Config& config,
                                            const RelationLookup::Question& question,
                                            const StopFlag& stop) {
  const std::string xid = absl::StrCat(question.xid);
  for (const absl::Time deadline = MonotonicNow() + kVisibilityPatience;
       !config.postgres().allow_synchronous() && MonotonicNow() < deadline;) {
    ASSIGN_OR_RETURN(const Result running, catalog.Query(kRunning, {xid}));
    if (running.empty() || !stop.Sleep(absl::Milliseconds(1))) break;
  }
  std::vector<std::string> outboxes;
  for (const uint32_t oid : question.outboxes) outboxes.push_back(absl::StrCat(oid));
  ASSIGN_OR_RETURN(
      const Result rows,
      catalog.Query(kLineage,
                    {absl::StrCat(question.oid), xid, config.outbox().columns().id(),
                     ArrayOf(outboxes), config.postgres().publication(), question.former_name}));
  const Result::Row facts = rows[0];
  RelationLookup::Answer answer{.tie = !facts.Bool(0)  ? Tie::kDropped
                                       : facts.Bool(1) ? Tie::kNeverChanged
                                       : facts.Bool(2) ? Tie::kChangedBefore
                                                       : Tie::kChangedSince,
                                .outbox_may_have_had_parts = facts.Bool(3),
                                .former_name_is_taken = facts.Bool(4),
                                .may_have_joined_since = facts.Bool(5)};
  for (const Result::Row row : rows) {
    if (!row.IsNull(6)) answer.ancestors.push_back({row.Oid(6), {row.Text(7), row.Text(8)}});
  }
  std::vector<pgoutput::Attribute> attributes;
  for (const format::Column& column : question.columns)
    attributes.push_back({column.name, column.type_oid, column.type_modifier});
  ASSIGN_OR_RETURN(answer.columns, DescribeColumns(catalog, question.oid, attributes));
  return answer;
}

}  // namespace

void RelationLookup::Ask(Question question) {
  questions_.Put(std::move(question));
  if (!worker_) worker_.emplace([this](const StopFlag& stop) { Serve(stop); });
}

std::optional<absl::StatusOr<RelationLookup::Answer>> RelationLookup::Take() {
  answered_.Clear();
  return answers_.Take();
}

void RelationLookup::Serve(const StopFlag& stop) {
  std::optional<Connection> catalog;
  Config config;
  const auto answer = [&](const Question& question) -> absl::StatusOr<Answer> {
    // An idle connection that the server has closed shows only when it is used.
    if (!catalog || !catalog->Execute("").ok()) {
      ASSIGN_OR_RETURN(config, provider_());
      ASSIGN_OR_RETURN(catalog, Connection::Open(config.postgres(), stop));
    }
    return Look(*catalog, config, question, stop);
  };
  while (!stop.raised()) {
    asked_.Clear();
    if (const std::optional<Question> question = questions_.Take()) {
      answers_.Put(answer(*question));
    } else {
      catalog.reset();
    }
    std::array descriptors = {pollfd{asked_.fd(), POLLIN}, pollfd{stop.fd(), POLLIN}};
    PollUntil(descriptors, catalog ? MonotonicNow() + kIdleTime : absl::InfiniteFuture());
  }
}

}  // namespace walpost::postgres
