#include "quarantine/parked_rows.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"
#include "walpost/parked.pb.h"

namespace walpost::quarantine {
namespace {

using Lacks = relay::ParkedEvent::Lacks;

enum Column : uint8_t {
  kCommitLsn,
  kOrdinal,
  kFormatVersion,
  kLane,
  kId,
  kTopic,
  kKey,
  kRecord,
  kLacks,
  kProblem,
};

// An empty string stands for NULL. A position is another event's only if the rule for counting a
// transaction's changes was altered, and then the stream brings both events again.
constexpr char kInsert[] = R"sql(
INSERT INTO %s AS old (relay, %s%s)
SELECT $1, a::pg_lsn, b::bigint, c::smallint, d::bytea, e, f, nullif(g, '')::bytea, h::bytea,
       nullif(i, ''), nullif(j, '')%s
FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
            $9::text[], $10::text[], $11::text[], $12::text[])
  new (a, b, c, d, e, f, g, h, i, j, k)
ON CONFLICT (relay, commit_lsn, ordinal) DO UPDATE
SET (format_version, lane, event_id, topic, key, record, lacks, problem) =
    (excluded.format_version, excluded.lane, excluded.event_id, excluded.topic, excluded.key,
     excluded.record, excluded.lacks, excluded.problem)
WHERE (old.event_id, old.lane) <> (excluded.event_id, excluded.lane))sql";

std::string Encode(const relay::ParkedEvent& event) {
  ParkedRecord record;
  if (event.value) record.set_value(*event.value);
  for (const auto& [name, value] : event.headers) {
    ParkedRecord::Header& header = *record.add_headers();
    header.set_name(name);
    if (value) header.set_value(*value);
  }
  if (event.partition) record.set_partition(*event.partition);
  record.set_timestamp_ms(event.timestamp_ms);
  ParkedRecord start;
  ParkedRecord::Row& row = *start.mutable_row();
  row.set_table(event.table);
  row.set_identity(event.receipt.identity);
  row.set_content(event.receipt.content);
  row.set_created_us(event.receipt.created_us);
  row.set_topic_hash(outbox::StableHash(Printable(event.topic)));
  return start.SerializeAsString() + record.SerializeAsString();
}

void Decode(const ParkedRecord::Row& row, relay::ParkedEvent& event) {
  event.table = row.table();
  event.receipt = {row.identity(), row.created_us(), row.content()};
  event.redirected = row.topic_hash() != outbox::StableHash(event.topic);
}

const char* NameOf(Lacks lacks) {
  if (lacks == Lacks::kNothing) return "";
  return lacks == Lacks::kTopic ? "topic" : "content";
}

}  // namespace

absl::StatusOr<relay::ParkedEvent> ReadParked(const postgres::Result::Row& row) {
  relay::ParkedEvent event{
      .position = {row.Position(kCommitLsn), static_cast<uint64_t>(row.Int(kOrdinal))},
      .lane = postgres::FromBytea(row.View(kLane)),
      .problem = row.Text(kProblem),
      .id = row.Text(kId),
      .topic = row.Text(kTopic)};
  if (row.Int(kFormatVersion) != kParkedFormatVersion) {
    return ConfigError("quarantined event %s has format version %d", Quoted(event.id),
                       row.Int(kFormatVersion))
        .Hint("A later walpost parked it; upgrade this one.");
  }
  ParkedRecord record;
  if (!record.ParseFromString(postgres::FromBytea(row.View(kRecord)))) {
    return ConfigError("the record of quarantined event %s is damaged", Quoted(event.id))
        .Hint("Remove it with walpost quarantine drop, and send it with walpost replay --id.");
  }
  if (!row.IsNull(kKey)) event.key = postgres::FromBytea(row.View(kKey));
  if (!row.IsNull(kLacks))
    event.lacks = row.View(kLacks) == NameOf(Lacks::kTopic) ? Lacks::kTopic : Lacks::kContent;
  if (record.has_value()) event.value = std::move(*record.mutable_value());
  for (const ParkedRecord::Header& header : record.headers()) {
    event.headers.emplace_back(header.name(),
                               header.has_value() ? std::optional(header.value()) : std::nullopt);
  }
  if (record.has_partition()) event.partition = record.partition();
  event.timestamp_ms = record.timestamp_ms();
  if (record.has_row()) Decode(record.row(), event);
  return event;
}

relay::ParkedEvent ReadParkedRow(std::string_view bytea) {
  constexpr uint32_t kRowTag = ParkedRecord::kRowFieldNumber << 3 | 2;
  const std::string bytes = postgres::FromBytea(bytea);
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  relay::ParkedEvent event;
  if (input.ReadTag() != kRowTag) return event;
  input.ReadLengthAndPushLimit();
  if (ParkedRecord::Row row; row.ParseFromCodedStream(&input)) Decode(row, event);
  return event;
}

absl::Status InsertParked(postgres::Connection& connection, const std::string& table,
                          const std::string& relay, const std::vector<relay::ParkedEvent>& events) {
  std::array<std::vector<std::string>, kParkedColumnCount + 1> columns;
  for (const relay::ParkedEvent& event : events) {
    columns[kCommitLsn].push_back(event.position.commit_lsn.ToString());
    columns[kOrdinal].push_back(std::to_string(event.position.ordinal));
    columns[kFormatVersion].push_back(std::to_string(kParkedFormatVersion));
    columns[kLane].push_back(postgres::ToBytea(event.lane));
    // Text that PostgreSQL would refuse must not keep an event out. A legal topic is unchanged.
    columns[kId].push_back(Printable(event.id));
    columns[kTopic].push_back(Printable(event.topic));
    columns[kKey].push_back(event.key ? postgres::ToBytea(*event.key) : "");
    columns[kRecord].push_back(postgres::ToBytea(Encode(event)));
    columns[kLacks].emplace_back(NameOf(event.lacks));
    columns[kProblem].push_back(Printable(event.problem));
    columns.back().push_back(event.polled_row);
  }
  postgres::Connection::Parameters parameters = {relay};
  for (const std::vector<std::string>& column : columns)
    parameters.emplace_back(postgres::ArrayOf(column));
  const bool polled = !events.front().polled_row.empty();
  return connection.Execute(absl::StrFormat(kInsert, table, kParkedColumns,
                                            polled ? ", polled_row" : "", polled ? ", k" : ""),
                            parameters);
}

}  // namespace walpost::quarantine
