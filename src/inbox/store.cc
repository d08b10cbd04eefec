#include "inbox/store.h"

#include <glog/logging.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "postgres/quote.h"
#include "sql/inbox.h"

namespace walpost::inbox {
namespace {

using postgres::Result;

constexpr int kFormatVersion = 1;

constexpr const char* kBeginPreparing =
    "BEGIN; SELECT pg_advisory_xact_lock(hashtext('walpost inbox'))";

constexpr const char* kBatch = R"sql(
WITH batch AS (
  SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[],
                       $7::bytea[], $8::int[], $9::bigint[]) WITH ORDINALITY
  AS b(topic, source, id, key, headers, payload, payload_bytes, kafka_partition, kafka_offset, n)))sql";

constexpr const char* kInsert = R"sql(
INSERT INTO inbox (topic, source, id, key, headers, payload, payload_bytes, kafka_partition,
                   kafka_offset)
SELECT topic, source, id, key, headers::jsonb, payload, payload_bytes, kafka_partition, kafka_offset
FROM batch ORDER BY n ON CONFLICT (topic, source, id) DO NOTHING)sql";

// A row made by inbox_claim has no payload to compare.
constexpr const char* kFindConflict = R"sql(
SELECT min(n) - 1 FROM batch b WHERE (
  SELECT i.kafka_offset IS NOT NULL
     AND (i.key, i.payload, i.payload_bytes) IS DISTINCT FROM (b.key, b.payload, b.payload_bytes)
  FROM inbox i WHERE (i.topic, i.source, i.id) = (b.topic, b.source, b.id)))sql";

constexpr const char* kSaveOffsets = R"sql(
INSERT INTO inbox_offsets (topic, kafka_partition, next_offset)
SELECT * FROM unnest($1::text[], $2::int[], $3::bigint[])
ON CONFLICT (topic, kafka_partition) DO UPDATE SET next_offset = excluded.next_offset)sql";

constexpr const char* kSaveOffsetsAndIds = R"sql(
INSERT INTO inbox_offsets AS old (topic, kafka_partition, next_offset, topic_id)
SELECT * FROM unnest($1::text[], $2::int[], $3::bigint[], $4::text[])
ON CONFLICT (topic, kafka_partition) DO UPDATE
SET next_offset = excluded.next_offset, topic_id = excluded.topic_id)sql";

// It leaves the format's version alone, since a reader that does not know the column loses nothing.
constexpr const char* kAddTopicId = "ALTER TABLE inbox_offsets ADD COLUMN topic_id text";

// Whether the role may add that column, and whether it may use it; null if it is missing.
constexpr const char* kTopicIdColumn = R"sql(
SELECT pg_has_role(relowner, 'USAGE'),
       (SELECT bool_and(has_column_privilege(attrelid, attnum, privilege))
        FROM pg_attribute, unnest('{SELECT,INSERT,UPDATE}'::text[]) privilege
        WHERE attrelid = c.oid AND attname = 'topic_id')
FROM pg_class c WHERE oid = 'inbox_offsets'::regclass)sql";

// No index leads to a partition's rows, so it looks only so far back.
constexpr const char* kLandmarks = R"sql(
SELECT DISTINCT ON (kafka_partition) kafka_partition, kafka_offset, source, id FROM (
  SELECT position, kafka_partition, kafka_offset, source, id FROM inbox
  WHERE topic = $1 AND kafka_offset IS NOT NULL ORDER BY position DESC LIMIT 100000) recent
ORDER BY kafka_partition, position DESC)sql";

// Parallel arrays as parameters, filled a row at a time.
template <size_t kColumns>
class Arrays {
 public:
  void Add(const std::array<Bytes, kColumns>& row) {
    for (size_t i = 0; i < kColumns; ++i) postgres::AppendElement(row[i], texts_[i]);
  }
  postgres::Connection::Parameters Finish() const {
    postgres::Connection::Parameters parameters;
    for (const std::string& text : texts_) parameters.emplace_back("{" + text + "}");
    return parameters;
  }

 private:
  std::array<std::string, kColumns> texts_;
};

}  // namespace

absl::Status Store::Prepare(bool create) {
  RETURN_IF_ERROR(connection_.Execute(kBeginPreparing));
  ASSIGN_OR_RETURN(const Result found,
                   connection_.Query("SELECT to_regclass('inbox') IS NOT NULL, "
                                     "to_regclass('inbox_offsets') IS NOT NULL"));
  if (found[0].Bool(0) != found[0].Bool(1)) {
    return ConfigError("only one of the tables inbox and inbox_offsets exists")
        .Hint("If it is not walpost's, put another schema first in the role's search_path.");
  }
  if (!found[0].Bool(0) && !create) {
    return ConfigError("table \"inbox\" does not exist")
        .Hint("Add --create-table, or run sql/inbox.sql.");
  }
  if (!found[0].Bool(0)) RETURN_IF_ERROR(connection_.Execute(sql::inbox));
  ASSIGN_OR_RETURN(const Result version,
                   connection_.Query("COMMIT; SELECT max(format_version) FROM inbox_offsets"));
  if (version[0].Int(0) <= kFormatVersion) return AddTopicIdColumn();
  return ConfigError("the inbox has format version %d, which is unknown", version[0].Int(0))
      .Hint("Use a walpost at least as new as the one that wrote it.");
}

absl::Status Store::AddTopicIdColumn() {
  RETURN_IF_ERROR(connection_.Execute(kBeginPreparing));
  ASSIGN_OR_RETURN(const Result column, connection_.Query(kTopicIdColumn));
  const bool add = column[0].IsNull(1) && column[0].Bool(0);
  if (add) RETURN_IF_ERROR(connection_.Execute(kAddTopicId));
  stores_ids_ = add || column[0].Bool(1);
  LOG_IF(WARNING, !stores_ids_)
      << "cannot store topics' ids, so a topic that is made anew may go unnoticed. Have the "
         "table's owner run: "
      << (column[0].IsNull(1) ? kAddTopicId
                              : "GRANT SELECT, INSERT, UPDATE ON inbox_offsets TO the role");
  return connection_.Execute("COMMIT");
}

absl::StatusOr<bool> Store::Lock(std::span<const std::string> topics) {
  for (const std::string& topic : topics) {
    ASSIGN_OR_RETURN(
        const Result locked,
        connection_.Query("SELECT pg_try_advisory_lock('inbox'::regclass::oid::int, hashtext($1))",
                          {topic}));
    if (locked[0].Bool(0)) continue;
    RETURN_IF_ERROR(connection_.Execute("SELECT pg_advisory_unlock_all()"));
    return false;
  }
  // The planner must use the identity's index even while the table is young.
  RETURN_IF_ERROR(connection_.Execute("SET enable_seqscan = off"));
  connection_.set_timeout(absl::Minutes(2));
  return true;
}

absl::StatusOr<Offsets> Store::ReadOffsets() {
  ASSIGN_OR_RETURN(
      const Result rows,
      connection_.Query("SELECT topic, kafka_partition, next_offset FROM inbox_offsets"));
  Offsets offsets;
  for (const Result::Row row : rows)
    offsets[{row.Text(0), static_cast<int>(row.Int(1))}] = row.Int(2);
  return offsets;
}

absl::StatusOr<std::set<std::string>> Store::ReadTopicIds(const std::string& topic) {
  // The start of a partition is the same place in any topic.
  ASSIGN_OR_RETURN(
      const Result rows,
      connection_.Query(absl::StrCat("SELECT ", stores_ids_ ? "topic_id" : "NULL",
                                     " FROM inbox_offsets WHERE topic = $1 AND next_offset > 0"),
                        {topic}));
  std::set<std::string> ids;
  for (const Result::Row row : rows) ids.insert(row.Text(0));
  return ids;
}

absl::Status Store::SetTopicId(const std::string& topic, const std::string& id) {
  if (!stores_ids_) return absl::OkStatus();
  return connection_.Execute("UPDATE inbox_offsets SET topic_id = $2 WHERE topic = $1",
                             {topic, id});
}

absl::StatusOr<Landmarks> Store::ReadLandmarks(const std::string& topic) {
  ASSIGN_OR_RETURN(const Result rows, connection_.Query(kLandmarks, {topic}));
  Landmarks landmarks;
  for (const Result::Row row : rows)
    landmarks[{topic, static_cast<int>(row.Int(0))}] = {row.Int(1), {row.Text(2), row.Text(3)}};
  return landmarks;
}

absl::StatusOr<bool> Store::Has(const std::string& topic, const Identity& identity) {
  ASSIGN_OR_RETURN(const Result rows,
                   connection_.Query("SELECT FROM inbox WHERE (topic, source, id) = ($1, $2, $3)",
                                     {topic, identity.source, identity.id}));
  return !rows.empty();
}

absl::StatusOr<Store::Added> Store::Add(std::span<const Entry> entries, const Offsets& next,
                                        const TopicIds& ids) {
  Arrays<9> rows;
  for (const Entry& entry : entries) {
    rows.Add({entry.topic, entry.source, entry.id, entry.key, entry.headers, entry.payload,
              entry.payload_bytes, absl::StrCat(entry.partition), absl::StrCat(entry.offset)});
  }
  const postgres::Connection::Parameters batch = rows.Finish();
  RETURN_IF_ERROR(connection_.Execute("BEGIN"));
  ASSIGN_OR_RETURN(const Result inserted, connection_.Query(absl::StrCat(kBatch, kInsert), batch));
  const Added added{.fresh = static_cast<uint64_t>(inserted.affected())};
  if (added.fresh < entries.size()) {
    ASSIGN_OR_RETURN(const Result first,
                     connection_.Query(absl::StrCat(kBatch, kFindConflict), batch));
    if (!first[0].IsNull(0)) {
      RETURN_IF_ERROR(connection_.Execute("ROLLBACK"));
      return Added{.conflict = static_cast<size_t>(first[0].Int(0))};
    }
  }
  Arrays<4> offsets;
  for (const auto& [partition, offset] : next) {
    const std::string& id = ids.at(partition.first);
    offsets.Add({partition.first, absl::StrCat(partition.second), absl::StrCat(offset),
                 id.empty() ? Bytes() : Bytes(id)});
  }
  postgres::Connection::Parameters columns = offsets.Finish();
  if (!stores_ids_) columns.pop_back();
  RETURN_IF_ERROR(connection_.Execute(stores_ids_ ? kSaveOffsetsAndIds : kSaveOffsets, columns));
  RETURN_IF_ERROR(connection_.Execute("COMMIT"));
  return added;
}

absl::StatusOr<uint64_t> Store::Prune(const std::vector<std::string>& topics, absl::Duration age) {
  ASSIGN_OR_RETURN(const Result deleted, connection_.Query(R"sql(
      DELETE FROM inbox WHERE position = ANY (ARRAY(
        SELECT position FROM inbox
        WHERE processed_at < now() - make_interval(secs => $1) AND topic = ANY ($2)
        LIMIT 5000 FOR UPDATE SKIP LOCKED)))sql",
                                                           {absl::StrCat(absl::ToInt64Seconds(age)),
                                                            postgres::ArrayOf(topics)}));
  return deleted.affected();
}

}  // namespace walpost::inbox
