#include "command/created_zone.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "format/pg_text.h"
#include "postgres/errors.h"
#include "postgres/quote.h"

namespace walpost {
namespace {

// From a row's creation to its commit, or to now.
constexpr absl::Duration kClose = absl::Minutes(5);
constexpr absl::Duration kVeryClose = absl::Seconds(10);
constexpr absl::Duration kZoneStep = absl::Minutes(15);
constexpr absl::Duration kFarthestZone = absl::Hours(15);

// Our own session is in UTC, so the server's zone is the value that a RESET would give.
constexpr const char* kCandidates = R"sql(
WITH zones(name) AS (
  SELECT 'UTC' UNION SELECT reset_val FROM pg_settings WHERE name = 'TimeZone'
  UNION SELECT split_part(setting, '=', 2) FROM pg_db_role_setting, unnest(setconfig) setting
  WHERE setting ILIKE 'timezone=%' AND setdatabase IN
        (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
  UNION SELECT substring($2 FROM $$(?i)(?:timezone\(|AT TIME ZONE )'([^']+)'$$))
SELECT name, $1::timestamp AT TIME ZONE name,
       now() AT TIME ZONE name = now()::timestamp AND
       (now() - interval '6 months') AT TIME ZONE name = now()::timestamp - interval '6 months'
FROM zones WHERE name IS NOT NULL)sql";

absl::StatusOr<std::string> EstablishZone(Connections& connections,
                                          const postgres::OutboxTable& table,
                                          const format::Column& created) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  const absl::Duration usual = connection->timeout();
  connection->set_timeout(absl::InfiniteDuration());
  const absl::StatusOr<postgres::Result> newest = connection->Query(
      absl::StrFormat("SELECT max(%1$s)::timestamp, now() FROM %2$s WHERE %1$s < 'infinity'",
                      postgres::Identifier(created.name), table.Sql()));
  connection->set_timeout(usual);
  RETURN_IF_ERROR(newest.status());
  const auto time = [](std::string_view text) {
    return format::ParseTimestamp(text).value_or(absl::InfinitePast());
  };
  // With no row, no zone can do harm.
  if ((*newest)[0].IsNull(0)) return "UTC";
  ZoneEvidence evidence{.newest = time((*newest)[0].View(0)), .now = time((*newest)[0].View(1))};
  ASSIGN_OR_RETURN(
      const postgres::Result zones,
      connection->Query(kCandidates, {(*newest)[0].Text(0), created.default_expression}));
  for (const postgres::Result::Row zone : zones)
    evidence.candidates.push_back({zone.Text(0), time(zone.View(1)), zone.Bool(2)});
  ASSIGN_OR_RETURN(const relay::ControlState control, connections.ReadControl());
  if (control.checkpoint && control.checkpoint->last_delivered().commit_time_us() != 0)
    evidence.last_commit =
        absl::FromUnixMicros(control.checkpoint->last_delivered().commit_time_us());
  if (std::optional<std::string> zone = JudgeZone(evidence)) return *zone;
  return ConfigError("cannot tell the time zone of column %s of table %s", Quoted(created.name),
                     Quoted(table.Display()))
      .Detail(
          "It has none of its own, and its newest value, %s, does not show which its writers use.",
          (*newest)[0].View(0))
      .Hint("Name it, as in: --set outbox.created_zone=UTC, or =Europe/Paris.");
}

}  // namespace

std::optional<std::string> JudgeZone(const ZoneEvidence& evidence) {
  std::vector<absl::Time> moments = {evidence.now};
  if (evidence.last_commit) moments.insert(moments.begin(), *evidence.last_commit);
  for (const absl::Time moment : moments) {
    for (const ZoneEvidence::Candidate& zone : evidence.candidates) {
      // A row that is a zone's offset old is no sign of that zone, if it was committed back then.
      if (absl::AbsDuration(zone.newest - moment) <= kClose) return zone.name;
    }
    // The writers use a zone that the server does not know of, as JDBC's do.
    const absl::Duration offset = absl::AbsDuration(evidence.newest - moment);
    if (offset < kFarthestZone && (offset + kVeryClose) % kZoneStep < 2 * kVeryClose)
      return std::nullopt;
  }
  const absl::Duration ahead = evidence.newest - evidence.now;
  const bool all_utc = std::ranges::all_of(evidence.candidates, &ZoneEvidence::Candidate::is_utc);
  if (!all_utc || (ahead > kClose && ahead < kFarthestZone)) return std::nullopt;
  return "UTC";
}

absl::StatusOr<absl::Time> ReadingAt(Connections& connections, const postgres::OutboxTable& table,
                                     const format::Column& created, absl::Time time) {
  if (created.type_oid == format::oid::kTimestamptz) return time;
  std::string zone = connections.config().outbox().created_zone();
  if (zone.empty()) {
    ASSIGN_OR_RETURN(zone, EstablishZone(connections, table, created));
  } else if (zone.find_first_of("+-") != std::string::npos && zone.find('/') == std::string::npos) {
    return ConfigError("outbox.created_zone %s is ambiguous", Quoted(zone))
        .Detail("PostgreSQL counts such an offset westwards, and ISO 8601 eastwards.")
        .Hint("Write a zone's name, such as UTC or Europe/Paris.");
  }
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  const absl::StatusOr<postgres::Result> reading = connection->Query(
      "SELECT $1::timestamptz AT TIME ZONE $2",
      {absl::FormatTime(std::max(time, absl::UnixEpoch()), absl::UTCTimeZone()), zone});
  if (postgres::SqlState(reading.status()).starts_with("22")) {
    return ConfigError("outbox.created_zone %s is not a time zone", Quoted(zone))
        .Hint("Write one of pg_timezone_names, such as UTC or Europe/Paris.");
  }
  RETURN_IF_ERROR(reading.status());
  return format::ParseTimestamp((*reading)[0].View(0)).value_or(time);
}

}  // namespace walpost
