#include "quarantine/operations.h"

#include <set>

#include "base/host.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/selection.h"
#include "command/sender.h"
#include "outbox/event_name.h"
#include "postgres/quote.h"
#include "quarantine/parked_rows.h"
#include "quarantine/tables.h"

namespace walpost::quarantine {
namespace {

using postgres::Result;

const std::string kEventColumns = std::string(
                                      "event_id, topic, key, problem, lacks, commit_lsn, ordinal, "
                                      "(extract(epoch FROM parked_at) * 1000)::bigint, ") +
                                  kParkedRowColumn;
// $2 and $3 are from Places.
constexpr const char* kNamed =
    "(commit_lsn, ordinal) IN (SELECT * FROM unnest($2::pg_lsn[], $3::bigint[]))";

// In `sql`, {events} stands for the table and $1 for the relay's name. No table gives no rows.
absl::StatusOr<Result> Query(Connections& connections, const std::string& sql,
                             postgres::Connection::Parameters parameters = {}) {
  ASSIGN_OR_RETURN(const auto tables, QuarantineTables::Of(connections.config()));
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const bool exist, tables.Exist(*connection));
  if (!exist) return Result();
  connection->set_timeout(absl::InfiniteDuration());
  parameters.emplace(parameters.begin(), connections.config().name());
  return connection->Query(tables.Fill(sql), parameters);
}

std::string AsText(const std::string& bytes) {
  return IsUtf8(bytes) ? bytes : postgres::ToBytea(bytes);
}

report::QuarantinedEvent ReadEvent(const Result::Row& row, int first) {
  report::QuarantinedEvent event;
  event.set_id(row.Text(first));
  event.set_topic(row.Text(first + 1));
  if (!row.IsNull(first + 2)) event.set_key(AsText(postgres::FromBytea(row.View(first + 2))));
  if (!row.IsNull(first + 3)) event.set_problem(row.Text(first + 3));
  if (!row.IsNull(first + 4)) event.set_lacks(row.Text(first + 4));
  event.set_commit_lsn(row.Text(first + 5));
  event.set_ordinal(row.Int(first + 6));
  event.set_parked_at(HumanTime(absl::FromUnixMillis(row.Int(first + 7))));
  event.set_table(ReadParkedRow(row.View(first + 8)).table);
  return event;
}

absl::Status NotParked(const std::string& id) {
  return Failure("event %s is not in quarantine", Quoted(id))
      .Hint("See walpost quarantine list, or find it with walpost trace.");
}

struct Named {
  report::QuarantinedEvent event;
  outbox::Receipt receipt;
};

// In commit order for each id. Fails unless every id is there, and in one table only.
absl::StatusOr<std::vector<Named>> Find(Connections& connections,
                                        const std::vector<std::string>& ids) {
  std::vector<Named> found;
  for (const std::string& typed : ids) {
    ASSIGN_OR_RETURN(const Result rows, Query(connections,
                                              absl::StrFormat(R"sql(
        SELECT %s FROM {events} WHERE relay = $1 AND right('/' || $2, length(event_id) + 1) = '/' || event_id
        ORDER BY commit_lsn, ordinal)sql",
                                                              kEventColumns),
                                              {typed}));
    std::set<std::string> tables;
    for (const Result::Row& row : rows) {
      const report::QuarantinedEvent event = ReadEvent(row, 0);
      if (!outbox::NamesEvent(typed, event.table(), event.id())) continue;
      tables.insert(event.table());
      found.push_back({event, ReadParkedRow(row.View(8)).receipt});
    }
    if (tables.empty()) return NotParked(typed);
    // Events that 0.1.0 parked have no table to be named by.
    tables.erase("");
    if (tables.size() > 1) return AmbiguousId(typed, tables);
  }
  return found;
}

postgres::Connection::Parameters Places(std::span<const Named> named) {
  std::vector<std::string> lsns;
  std::vector<std::string> ordinals;
  for (const Named& one : named) {
    lsns.push_back(one.event.commit_lsn());
    ordinals.push_back(std::to_string(one.event.ordinal()));
  }
  return {postgres::ArrayOf(lsns), postgres::ArrayOf(ordinals)};
}

absl::Status CheckRetry(const report::QuarantinedEvent& event, bool redirected) {
  const std::string id = Quoted(event.id());
  if (!event.has_problem()) {
    return Failure("event %s has no problem of its own", id)
        .Detail("A running relay sends it as soon as the earlier events of its key have gone.")
        .Hint("Retry or drop the one that walpost quarantine list shows with a problem.");
  }
  if (event.lacks() == "content") {
    return Failure("event %s cannot be retried, since no whole record could be made of it", id)
        .Detail("%s", event.problem())
        .Hint("Correct its row, send it with walpost replay --id %s, then drop it here.",
              ShellWord(event.id()));
  }
  if (event.has_lacks() && !redirected) {
    return Failure("event %s has no usable topic", id)
        .Detail("%s", event.problem())
        .Hint("Name one with --to-topic.");
  }
  return absl::OkStatus();
}

absl::StatusOr<report::QuarantineChange> Changed(Connections& connections, const char* action,
                                                 uint64_t events) {
  ASSIGN_OR_RETURN(const report::QuarantineList left, ListQuarantine(connections, 0));
  report::QuarantineChange change;
  change.set_action(action);
  change.set_events(events);
  change.set_with_problem(left.with_problem());
  return change;
}

absl::Status Record(Connections& connections, ReceiptBatch::Kind kind,
                    std::span<const Named> named) {
  Sender sender(connections);
  for (const Named& one : named) RETURN_IF_ERROR(sender.Note(kind, one.receipt));
  return sender.Flush();
}

absl::StatusOr<std::vector<postgres::MarkedTable>> PolledTables(Connections& connections,
                                                                const QuarantineTables& tables) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections.Mapper());
  ASSIGN_OR_RETURN(const bool has_rows, tables.ShowPolledRows(*connection));
  if (!has_rows || connections.config().source() != Config::POLL)
    return std::vector<postgres::MarkedTable>();
  return postgres::MarkedTable::FindAll(*connection, connections.config(), *mapper);
}

}  // namespace

absl::StatusOr<report::QuarantineList> ListQuarantine(Connections& connections,
                                                      std::optional<int> limit) {
  report::QuarantineList list;
  ASSIGN_OR_RETURN(
      const Result counts,
      Query(connections, "SELECT count(*), count(problem) FROM {events} WHERE relay = $1"));
  if (counts.empty()) return list;
  list.set_total(counts[0].Int(0));
  list.set_with_problem(counts[0].Int(1));
  ASSIGN_OR_RETURN(const Result rows,
                   Query(connections,
                         absl::StrFormat(R"sql(
      SELECT * FROM (SELECT %s FROM {events} WHERE relay = $1
                     ORDER BY problem IS NULL, commit_lsn, ordinal LIMIT $2) listed
      ORDER BY commit_lsn, ordinal)sql",
                                         kEventColumns),
                         {limit ? std::optional(std::to_string(*limit)) : std::nullopt}));
  for (const Result::Row& row : rows) *list.add_events() = ReadEvent(row, 0);
  return list;
}

absl::StatusOr<report::QuarantinedRecord> ShowQuarantined(Connections& connections,
                                                          const std::string& id) {
  ASSIGN_OR_RETURN(const std::vector<Named> named, Find(connections, {id}));
  ASSIGN_OR_RETURN(const Result rows, Query(connections,
                                            absl::StrFormat(R"sql(
      SELECT %s,
             (SELECT count(*) FROM {events} later
              WHERE (later.relay, sha256(later.lane)) = (e.relay, sha256(e.lane))
                AND (later.commit_lsn, later.ordinal) > (e.commit_lsn, e.ordinal)), %s
      FROM {events} e WHERE relay = $1 AND %s)sql",
                                                            kParkedColumns, kEventColumns, kNamed),
                                            Places(std::span(named).first(1))));
  if (rows.empty()) return NotParked(id);
  ASSIGN_OR_RETURN(const relay::ParkedEvent parked, ReadParked(rows[0]));
  report::QuarantinedRecord record;
  record.set_holds_back(rows[0].Int(kParkedColumnCount));
  *record.mutable_event() = ReadEvent(rows[0], kParkedColumnCount + 1);
  for (const auto& [name, value] : parked.headers) {
    report::QuarantinedRecord::Header& header = *record.add_headers();
    header.set_name(AsText(name));
    if (value) header.set_value(AsText(*value));
  }
  if (parked.value) record.set_value(AsText(*parked.value));
  if (parked.partition) record.set_partition(*parked.partition);
  record.set_timestamp(HumanTime(absl::FromUnixMillis(parked.timestamp_ms)));
  return record;
}

absl::StatusOr<report::QuarantineChange> RetryQuarantined(
    Connections& connections, const std::vector<std::string>& ids,
    const std::optional<std::string>& to_topic) {
  if (to_topic) RETURN_IF_ERROR(connections.topic_rules().CheckTyped(*to_topic));
  ASSIGN_OR_RETURN(const std::vector<Named> named, Find(connections, ids));
  for (const Named& one : named) RETURN_IF_ERROR(CheckRetry(one.event, to_topic.has_value()));
  // A poller leaves only a mark. Once the row has that, this says where its event went.
  if (to_topic && connections.config().source() == Config::POLL)
    RETURN_IF_ERROR(Record(connections, ReceiptBatch::REDIRECTED, named));
  postgres::Connection::Parameters parameters = Places(named);
  parameters.push_back(to_topic);
  ASSIGN_OR_RETURN(const Result released, Query(connections,
                                                absl::StrFormat(R"sql(
      UPDATE {events}
      SET problem = NULL, lacks = NULL,
          topic = CASE WHEN lacks = 'topic' OR %1$s THEN coalesce($4::text, topic) ELSE topic END
      WHERE relay = $1 AND problem IS NOT NULL AND (%1$s OR $2 = '{}')
        AND (lacks IS NULL OR (lacks = 'topic' AND $4::text IS NOT NULL)))sql",
                                                                kNamed),
                                                parameters));
  return Changed(connections, "released", released.affected());
}

absl::StatusOr<report::QuarantineChange> DropQuarantined(
    Connections& connections, const std::vector<std::string>& ids, const std::string& reason,
    const std::function<bool(const std::string& consequence)>& confirm) {
  ASSIGN_OR_RETURN(const std::vector<Named> named, Find(connections, ids));
  if (!confirm(absl::StrFormat("Events that will never be sent: %s.", HumanCount(named.size()))))
    return Failure("nothing was dropped");
  ASSIGN_OR_RETURN(const auto tables, QuarantineTables::Of(connections.config()));
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const auto polled, PolledTables(connections, tables));
  // The record comes first, so that no event goes without one.
  std::vector<relay::Position> positions;
  for (const auto& [event, receipt] : named) {
    ControlRecord record;
    SkipOrder& order = *record.mutable_skip();
    order.set_event_id(event.id());
    order.set_table(event.table());
    const relay::Position& position = positions.emplace_back(
        relay::Position{Lsn::Parse(event.commit_lsn()).value_or(Lsn{}), event.ordinal()});
    order.set_through_lsn(position.commit_lsn.value);
    order.set_through_ordinal(position.ordinal);
    order.set_reason(Printable(reason));
    order.set_by(Operator());
    RETURN_IF_ERROR(connections.Write(record));
  }
  RETURN_IF_ERROR(Record(connections, ReceiptBatch::SKIPPED, named));
  RETURN_IF_ERROR(connection->Execute("BEGIN"));
  ASSIGN_OR_RETURN(const uint64_t dropped,
                   tables.Remove(*connection, connections.config().name(), positions, polled));
  RETURN_IF_ERROR(connection->Execute("COMMIT"));
  return Changed(connections, "dropped", dropped);
}

}  // namespace walpost::quarantine
