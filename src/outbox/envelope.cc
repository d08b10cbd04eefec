#include "outbox/envelope.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "format/buffer.h"
#include "format/iso_time.h"
#include "format/pg_text.h"
#include "walpost/event.pb.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::outbox {
namespace {

// Where a row keeps what an envelope says of it.
struct Attributes {
  std::optional<int> type;
  std::optional<int> aggregate_type;
  std::optional<int> aggregate_id;
  std::optional<int> schema_version;
  std::optional<int> traceparent;
  std::optional<int> time;
  std::string content_type;
};

// The column that a key names, or else the one with a usual name.
absl::StatusOr<std::optional<int>> FindText(ColumnFinder& columns, const std::string& name,
                                            std::string_view key,
                                            std::initializer_list<std::string_view> usual) {
  ASSIGN_OR_RETURN(std::optional<int> index, columns.Optional(name, key));
  if (const std::vector<int> found = columns.Named(usual); name.empty() && !found.empty()) {
    if (found.size() > 1) return columns.Ambiguous(found, key);
    index = columns.Use(found.front());
  }
  if (index && columns.column(*index).type_oid == format::oid::kBytea) return std::nullopt;
  return index;
}

absl::StatusOr<Attributes> FindAttributes(const OutboxConfig::Columns& names,
                                          ColumnFinder& columns) {
  Attributes found;
  ASSIGN_OR_RETURN(found.type,
                   FindText(columns, names.type(), "columns.type", {"type", "eventtype"}));
  ASSIGN_OR_RETURN(found.aggregate_type, FindText(columns, names.aggregate_type(),
                                                  "columns.aggregate_type", {"aggregatetype"}));
  ASSIGN_OR_RETURN(found.aggregate_id, FindText(columns, names.key(), "columns.key", {}));
  ASSIGN_OR_RETURN(found.schema_version,
                   FindText(columns, names.schema_version(), "columns.schema_version",
                            {"schemaversion", "eventversion"}));
  ASSIGN_OR_RETURN(found.traceparent,
                   FindText(columns, names.traceparent(), "columns.traceparent", {"traceparent"}));
  return found;
}

void AddUnlessEmpty(std::string_view name, Bytes value, Record& record) {
  if (value && !value->empty()) record.headers.push_back({name, value});
}

// Tracing libraries and routers look for these two whatever the envelope.
void AddPlainHeaders(const Attributes& attributes, Row row, Record& record) {
  const auto add = [&](std::string_view name, std::optional<int> index) {
    if (index && std::ranges::count(record.headers, name, &Header::name) == 0) {
      AddUnlessEmpty(name, TextAt(row, index), record);
    }
  };
  add("schema_version", attributes.schema_version);
  add("traceparent", attributes.traceparent);
}

std::string UriSegment(std::string_view name) {
  std::string segment = "/";
  for (const unsigned char c : name) {
    const bool is_safe = absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
    segment += is_safe ? std::string(1, static_cast<char>(c)) : absl::StrFormat("%%%02X", c);
  }
  return segment;
}

// CloudEvents 1.0, in the binary mode of its Kafka binding.
class CloudEvent final : public Envelope {
 public:
  CloudEvent(Attributes attributes, std::string source)
      : attributes_(std::move(attributes)), source_(std::move(source)) {}

  absl::Status Wrap(Row row, const Commit& commit, Record& record) override {
    const std::string_view type = TextAt(row, attributes_.type).value_or("");
    if (type.empty() || record.id.empty()) {
      return Undeliverable("the event's %s is NULL or empty, which CloudEvents does not allow",
                           type.empty() ? "type" : "id");
    }
    AddPlainHeaders(attributes_, row, record);
    record.headers.push_back({"ce_specversion", "1.0"});
    record.headers.push_back({"ce_id", record.id});
    record.headers.push_back({"ce_source", source_});
    record.headers.push_back({"ce_type", type});
    record.headers.push_back({"ce_time", Time(row, commit)});
    AddUnlessEmpty("ce_subject", TextAt(row, attributes_.aggregate_id), record);
    AddUnlessEmpty("ce_aggregatetype", TextAt(row, attributes_.aggregate_type), record);
    AddUnlessEmpty("ce_schemaversion", TextAt(row, attributes_.schema_version), record);
    AddUnlessEmpty("ce_traceparent", TextAt(row, attributes_.traceparent), record);
    if (record.value) record.headers.push_back({kContentTypeHeader, attributes_.content_type});
    return absl::OkStatus();
  }

 private:
  std::string_view Time(Row row, const Commit& commit) {
    constexpr absl::Time kYear10000 = absl::FromUnixSeconds(253'402'300'800);
    const Bytes text = TextAt(row, attributes_.time);
    absl::Time time = text ? format::ParseTimestamp(*text).value_or(kYear10000) : kYear10000;
    if (time < absl::UnixEpoch() || time >= kYear10000) time = commit.commit_time;
    time_.Clear();
    format::AppendIsoTimestamp(time, format::kShortestFraction, time_);
    time_.Append('Z');
    return time_.view();
  }

  Attributes attributes_;
  std::string source_;
  format::Buffer time_;
};

class ProtobufEvent final : public Envelope {
 public:
  ProtobufEvent(Attributes attributes, bool keeps_tombstones)
      : attributes_(std::move(attributes)), keeps_tombstones_(keeps_tombstones) {
    event_.set_content_type(attributes_.content_type);
  }

  absl::Status Wrap(Row row, const Commit& commit, Record& record) override {
    AddPlainHeaders(attributes_, row, record);
    if (!record.value && keeps_tombstones_) return absl::OkStatus();
    // Assigning in place keeps each string's memory.
    event_.mutable_id()->assign(record.id);
    event_.mutable_type()->assign(TextAt(row, attributes_.type).value_or(""));
    event_.mutable_aggregate_type()->assign(TextAt(row, attributes_.aggregate_type).value_or(""));
    event_.mutable_aggregate_id()->assign(TextAt(row, attributes_.aggregate_id).value_or(""));
    event_.mutable_schema_version()->assign(TextAt(row, attributes_.schema_version).value_or(""));
    const timespec time = absl::ToTimespec(commit.commit_time);
    event_.mutable_commit_time()->set_seconds(time.tv_sec);
    event_.mutable_commit_time()->set_nanos(static_cast<int32_t>(time.tv_nsec));
    if (commit.commit_lsn) {
      event_.mutable_position()->set_commit_lsn(commit.commit_lsn.value);
      event_.mutable_position()->set_ordinal(commit.ordinal);
    } else {
      event_.clear_position();
    }
    if (record.value) {
      event_.mutable_payload()->assign(*record.value);
    } else {
      event_.clear_payload();
    }
    if (!event_.SerializeToString(&bytes_)) {
      return Undeliverable("the event is too large for a protobuf envelope");
    }
    record.value = bytes_;
    record.headers.push_back({kContentTypeHeader, kEventContentType});
    return absl::OkStatus();
  }

 private:
  Attributes attributes_;
  bool keeps_tombstones_;
  Event event_;
  std::string bytes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Envelope>> Envelope::Bind(const OutboxConfig& config,
                                                         std::string_view content_type,
                                                         ColumnFinder& columns) {
  if (config.envelope() == OutboxConfig::NONE) return nullptr;
  const OutboxConfig::Columns& names = config.columns();
  ASSIGN_OR_RETURN(Attributes attributes, FindAttributes(names, columns));
  attributes.content_type = content_type;
  if (config.envelope() == OutboxConfig::PROTOBUF) {
    return std::make_unique<ProtobufEvent>(std::move(attributes), config.tombstone_on_empty());
  }
  if (!attributes.type) {
    return ConfigError("CloudEvents need a type, and %s has no text column for it",
                       columns.Describe())
        .Hint("Name one with outbox.columns.type.");
  }
  // A column keeps the time the same when the event is sent again from the table.
  ASSIGN_OR_RETURN(attributes.time, names.timestamp().empty()
                                        ? columns.Optional(names.created(), "columns.created")
                                        : columns.Optional(names.timestamp(), "columns.timestamp"));
  std::string source = config.cloudevents().source();
  if (source.empty())
    source = UriSegment(columns.shape().schema) + UriSegment(columns.shape().name);
  return std::make_unique<CloudEvent>(std::move(attributes), std::move(source));
}

}  // namespace walpost::outbox
