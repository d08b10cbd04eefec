#include "outbox/row_binding.h"

#include <glog/logging.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "format/pg_text.h"
#include "outbox/encryption.h"
#include "outbox/envelope.h"
#include "outbox/header_encoder.h"
#include "outbox/rules.h"
#include "outbox/topic_fault.h"
#include "outbox/value_encoder.h"

namespace walpost::outbox {
namespace {

using pgoutput::Cell;
using Subject = ColumnFinder::Subject;

class RowBinding final : public Binding {
 public:
  RowBinding(const Rules& rules, TableShape shape)
      : rules_(rules),
        config_(rules.config),
        shape_(std::move(shape)),
        table_(shape_.part_of.empty() ? shape_.schema + "." + shape_.name : shape_.part_of),
        router_(rules.router),
        transforms_(rules.transforms) {}

  absl::Status Bind(Subject subject);

  absl::Status Map(Row row, const Commit& commit, Record& record) override {
    return MapRow(row, std::nullopt, commit, record);
  }
  absl::Status MapUpdate(Row old_row, Row row, const Commit& commit, Record& record) override;
  const std::vector<int>& used_columns() const override { return used_; }

 private:
  absl::Status BindSource(const ColumnFinder& columns);
  absl::Status BindPlacement(ColumnFinder& columns);
  absl::Status BindWrapping(ColumnFinder& columns);
  absl::Status BindPrimaryKey(ColumnFinder& columns);
  absl::Status BindReceipt(ColumnFinder& columns);

  absl::Status MapRow(Row row, Bytes old_key, const Commit& commit, Record& record);
  absl::Status CheckCells(Row& row);
  absl::Status ReadId(Row row, Record& record);
  absl::Status ReadTimestamp(std::string_view text, Record& record) const;
  absl::Status ReadPartition(std::string_view text, Record& record) const;
  std::string NameOf(std::optional<int> index) const {
    return Quoted(shape_.columns[index.value_or(0)].name);
  }

  const Rules& rules_;
  const OutboxConfig& config_;
  const TableShape shape_;
  const std::string table_;
  const uint64_t table_hash_ = StableHash(table_);
  std::string description_;
  std::string source_;
  std::vector<int> used_;
  bool dropped_ = false;
  std::vector<Header> first_headers_;

  int id_ = 0;
  std::optional<int> key_;
  std::optional<int> payload_;
  std::optional<int> created_;
  std::optional<int> timestamp_;
  std::optional<int> partition_;
  std::vector<int> primary_key_;

  Router router_;
  Transforms transforms_;
  ColumnEncoder key_encoder_;
  ValueEncoder value_encoder_;
  HeaderEncoder header_encoder_;
  StructEncoder old_key_encoder_;
  std::optional<Encryptor> encryptor_;
  std::unique_ptr<Envelope> envelope_;

  format::Buffer printed_id_;
  std::vector<Cell> readable_cells_;
  std::vector<Cell> updated_cells_;
  bool warned_of_update_ = false;
};

absl::Status RowBinding::Bind(Subject subject) {
  ColumnFinder columns(
      shape_, subject,
      subject == Subject::kTable ? rules_.scope.HiddenColumns(shape_) : std::vector<bool>());
  description_ = columns.Describe();
  RETURN_IF_ERROR(BindSource(columns));
  if (dropped_) return absl::OkStatus();

  const OutboxConfig::Columns& names = config_.columns();
  ASSIGN_OR_RETURN(id_, columns.Require(names.id(), "columns.id"));
  ASSIGN_OR_RETURN(value_encoder_, ValueEncoder::Bind(config_, source_, columns));
  RETURN_IF_ERROR(router_.Bind(columns));
  if (!names.key().empty()) {
    ASSIGN_OR_RETURN(const int key, columns.Require(names.key(), "columns.key"));
    ASSIGN_OR_RETURN(key_encoder_,
                     ColumnEncoder::Create(columns.column(key), {Part::kKey}, config_));
    key_ = key;
  }
  ASSIGN_OR_RETURN(header_encoder_, HeaderEncoder::Bind(config_, id_, columns));
  RETURN_IF_ERROR(BindPlacement(columns));
  RETURN_IF_ERROR(BindWrapping(columns));
  RETURN_IF_ERROR(BindPrimaryKey(columns));
  RETURN_IF_ERROR(BindReceipt(columns));
  used_ = columns.used();
  return absl::OkStatus();
}

absl::Status RowBinding::BindSource(const ColumnFinder& columns) {
  const bool is_message = columns.is_message();
  source_ =
      is_message ? config_.source_name() + ".message" : rules_.SourceOf(shape_.schema, shape_.name);
  Record start{.topic = source_};
  ASSIGN_OR_RETURN(const Transforms::Fate fate, transforms_.RunUntilRouted(start, is_message));
  if (fate == Transforms::Fate::kUnrouted) {
    return ConfigError("%s is included, but the route step's condition (predicate) passes over it",
                       columns.Describe())
        .Detail("Debezium sends plain change events for it; walpost relays outbox events only.")
        .Hint("Take it out of outbox.include (table.include.list).");
  }
  dropped_ = fate == Transforms::Fate::kDropped;
  first_headers_ = std::move(start.headers);
  return absl::OkStatus();
}

absl::Status RowBinding::BindPlacement(ColumnFinder& columns) {
  const OutboxConfig::Columns& names = config_.columns();
  ASSIGN_OR_RETURN(timestamp_, columns.Optional(names.timestamp(), "columns.timestamp"));
  if (timestamp_ && !columns.Holds(*timestamp_, columns.is_message() ? format::oid::IsText
                                                                     : format::oid::IsTimestamp)) {
    return columns.WrongType(*timestamp_, "columns.timestamp (table.field.event.timestamp)",
                             "a timestamp");
  }
  ASSIGN_OR_RETURN(partition_, columns.Optional(names.partition(), "columns.partition",
                                                config_.missing_columns() == OutboxConfig::OMIT));
  if (partition_ && !columns.Holds(*partition_, format::oid::IsInteger)) {
    return columns.WrongType(*partition_, "columns.partition", "an integer");
  }
  return absl::OkStatus();
}

absl::Status RowBinding::BindWrapping(ColumnFinder& columns) {
  std::string_view content_type = config_.cloudevents().content_type();
  if (content_type.empty()) content_type = value_encoder_.content_type();
  if (rules_.keys != nullptr) {
    ASSIGN_OR_RETURN(Encryptor encryptor, Encryptor::Create(rules_.keys, rules_.encrypted_fields));
    if (encryptor.is_whole()) content_type = "application/jose";
    encryptor_ = std::move(encryptor);
  }
  ASSIGN_OR_RETURN(envelope_, Envelope::Bind(config_, content_type, columns));
  return absl::OkStatus();
}

absl::Status RowBinding::BindPrimaryKey(ColumnFinder& columns) {
  if (!config_.send_key_changes()) return absl::OkStatus();
  for (int i = 0; i < std::ssize(shape_.columns); ++i) {
    if (shape_.columns[i].in_primary_key) primary_key_.push_back(columns.Use(i));
  }
  for (const int index : primary_key_) {
    const Column& column = columns.column(index);
    RETURN_IF_ERROR(
        old_key_encoder_.AddField(column.name, index, column, {Part::kHeader}, config_));
  }
  return absl::OkStatus();
}

absl::Status RowBinding::BindReceipt(ColumnFinder& columns) {
  const OutboxConfig::Columns& names = config_.columns();
  ASSIGN_OR_RETURN(payload_, columns.Optional(names.payload(), "columns.payload", true));
  ASSIGN_OR_RETURN(created_, columns.Optional(names.created(), "columns.created", true));
  return absl::OkStatus();
}

// Every step runs even after one has failed, since quarantine needs the topic and key.
absl::Status RowBinding::MapRow(Row row, Bytes old_key, const Commit& commit, Record& record) {
  Reset(record);
  record.filtered = dropped_;
  if (dropped_) return absl::OkStatus();
  if (row.size() != shape_.columns.size()) [[unlikely]] {
    return Undeliverable("a row of %s has %d columns, not %d", description_, row.size(),
                         shape_.columns.size());
  }
  absl::Status status = CheckCells(row);
  status.Update(ReadId(row, record));
  record.table = table_;
  record.receipt = Receipt::Of(table_hash_, record.id, TextAt(row, key_), TextAt(row, payload_),
                               TextAt(row, created_));
  const absl::Status routed = router_.Route(row, record.topic);
  if (key_) status.Update(key_encoder_.Encode(row[*key_], record.key));
  status.Update(value_encoder_.Encode(row, router_.value(), record.value));

  if (old_key) record.headers.push_back({"__debezium.oldkey", old_key});
  record.headers.insert(record.headers.end(), first_headers_.begin(), first_headers_.end());
  status.Update(header_encoder_.Append(row, record.headers));
  record.timestamp_ms = absl::ToUnixMillis(commit.commit_time);
  if (commit.commit_lsn) record.committed_ms = record.timestamp_ms;
  if (const Bytes text = TextAt(row, timestamp_)) status.Update(ReadTimestamp(*text, record));
  if (const Bytes text = TextAt(row, partition_)) status.Update(ReadPartition(*text, record));

  if (transforms_.has_rest()) {
    status.Update(transforms_.RunRest(record, value_encoder_.IsTombstone(row)));
    // What is wrong with a row may also be why a filter matched it.
    record.filtered = record.filtered && status.ok() && routed.ok();
    if (record.filtered) {
      record.value.reset();
      return status;
    }
  }
  if (encryptor_) status.Update(encryptor_->Encrypt(record));
  if (envelope_ != nullptr) status.Update(envelope_->Wrap(row, commit, record));
  return status.ok() ? AsTopicFault(routed.ok() ? rules_.topics.Check(record.topic) : routed)
                     : status;
}

// Points `row` at a copy with NULL for any cell that cannot be read.
absl::Status RowBinding::CheckCells(Row& row) {
  absl::Status status;
  for (const int index : used_) {
    const Cell::Kind kind = row[index].kind;
    if (kind == Cell::Kind::kText || kind == Cell::Kind::kNull ||
        (kind == Cell::Kind::kBinary && shape_.columns[index].type_oid == format::oid::kBytea))
        [[likely]] {
      continue;
    }
    if (status.ok()) readable_cells_.assign(row.begin(), row.end());
    readable_cells_[index] = Cell();
    if (kind == Cell::Kind::kBinary) {
      status.Update(Undeliverable("column %s arrived in binary form", NameOf(index)));
    } else {
      status.Update(Undeliverable("the server did not send the value of column %s", NameOf(index))
                        .Detail("The event comes from an UPDATE that left a large value unchanged.")
                        .Hint("Publish inserts only; walpost replay --id sends the row whole."));
    }
  }
  if (!status.ok()) row = readable_cells_;
  return status;
}

absl::Status RowBinding::ReadId(Row row, Record& record) {
  const Cell& cell = row[id_];
  if (cell.kind == Cell::Kind::kText) [[likely]] {
    record.id = cell.bytes;
  } else if (cell.kind == Cell::Kind::kBinary) {
    printed_id_.Clear();
    printed_id_.Append("\\x");
    format::AppendHex(cell.bytes, printed_id_);
    record.id = printed_id_.view();
  } else if (config_.encoding().headers().format() == format::Encoder::TEXT) {
    // Connect's formats send a null header here, as Debezium does.
    return Undeliverable("column %s is NULL, so the event has no id", NameOf(id_));
  }
  return absl::OkStatus();
}

absl::Status RowBinding::ReadTimestamp(std::string_view text, Record& record) const {
  const absl::Time time = format::ParseTimestamp(text).value_or(absl::InfinitePast());
  if (time < absl::UnixEpoch() || time == absl::InfiniteFuture()) {
    return Undeliverable("column %s does not hold a timestamp that Kafka accepts",
                         NameOf(timestamp_))
        .Detail("It must be finite, and in 1970 or later.");
  }
  record.timestamp_ms = absl::ToUnixMillis(time);
  return absl::OkStatus();
}

absl::Status RowBinding::ReadPartition(std::string_view text, Record& record) const {
  int32_t partition = -1;
  std::from_chars(text.data(), text.data() + text.size(), partition);
  if (partition < 0) {
    return Undeliverable("column %s holds %s, which is not a partition's number",
                         NameOf(partition_), Quoted(text));
  }
  record.partition = partition;
  return absl::OkStatus();
}

absl::Status RowBinding::MapUpdate(Row old_row, Row row, const Commit& commit, Record& record) {
  // The old row has the key, and under REPLICA IDENTITY FULL the large values too.
  const bool has_old_row = old_row.size() == row.size() && row.size() == shape_.columns.size();
  updated_cells_.assign(row.begin(), row.end());
  for (size_t i = 0; has_old_row && i < row.size(); ++i) {
    if (row[i].kind == Cell::Kind::kUnchanged && old_row[i].kind != Cell::Kind::kNull) {
      updated_cells_[i] = old_row[i];
    }
  }
  const auto changed = [&](int i) {
    return old_row[i].kind != Cell::Kind::kNull && old_row[i].bytes != updated_cells_[i].bytes;
  };
  if (has_old_row && std::ranges::any_of(primary_key_, changed)) {
    Bytes old_key;
    absl::Status status = old_key_encoder_.Encode(old_row, source_ + ".Key", std::nullopt, old_key);
    status.Update(MapRow(updated_cells_, old_key, commit, record));
    return status;
  }
  if (config_.on_update() == OutboxConfig::HALT && !dropped_) {
    MapRow(updated_cells_, std::nullopt, commit, record).IgnoreError();
    record.filtered = false;
    record.receipt = {};
    return Undeliverable("a row of %s was updated, and outbox.on_update is halt", description_)
        .Hint("Set outbox.on_update (table.op.invalid.behavior) to warn to pass over updates.");
  }
  if (config_.on_update() == OutboxConfig::WARN && !std::exchange(warned_of_update_, true)) {
    LOG(WARNING) << "a row of " << description_ << " was updated; updates are not events";
  }
  Reset(record);
  record.filtered = true;
  return absl::OkStatus();
}

}  // namespace

void Reset(Record& record) {
  record.id = {};
  record.topic = {};
  record.key.reset();
  record.value.reset();
  record.headers.clear();
  record.partition.reset();
  record.timestamp_ms = record.committed_ms = 0;
  record.filtered = false;
  record.table = {};
  record.receipt = {};
}

absl::StatusOr<std::unique_ptr<Binding>> BindRows(const Rules& rules, const TableShape& shape,
                                                  Subject subject) {
  auto binding = std::make_unique<RowBinding>(rules, shape);
  RETURN_IF_ERROR(binding->Bind(subject));
  return binding;
}

}  // namespace walpost::outbox
