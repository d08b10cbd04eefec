#include "outbox/value_encoder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "format/pg_text.h"

namespace walpost::outbox {
namespace {

constexpr ColumnEncoder::Use kPayload{.part = Part::kValue, .is_payload = true};

std::string_view ContentType(const Column& payload, const OutboxConfig& config) {
  const format::Encoder& encoder = config.encoding().value();
  const bool is_raw = encoder.bytea() == format::Encoder::RAW && config.value_fields().empty();
  if (payload.type_oid == format::oid::kBytea && (is_raw || !format::IsJsonFormat(encoder))) {
    return "application/octet-stream";
  }
  return format::IsJsonFormat(encoder) || format::oid::IsJson(payload.type_oid) ? "application/json"
                                                                                : "text/plain";
}

}  // namespace

absl::StatusOr<ValueEncoder> ValueEncoder::Bind(const OutboxConfig& config, std::string_view source,
                                                ColumnFinder& columns) {
  ValueEncoder encoder;
  ASSIGN_OR_RETURN(encoder.payload_index_,
                   columns.Require(config.columns().payload(), "columns.payload"));
  const Column& payload = columns.column(encoder.payload_index_);
  encoder.tombstone_on_empty_ = config.tombstone_on_empty();
  encoder.can_be_blank_ = payload.type_oid != format::oid::kBytea;
  encoder.content_type_ = ContentType(payload, config);
  if (!columns.is_message()) {
    encoder.name_prefix_ = absl::StrCat(ToAbsl(source), ".");
    encoder.name_suffix_ = ".Value";
  }
  if (config.value_fields().empty()) {
    ASSIGN_OR_RETURN(encoder.payload_, ColumnEncoder::Create(payload, kPayload, config));
  } else {
    RETURN_IF_ERROR(encoder.BindFields(config, columns));
  }
  return encoder;
}

absl::Status ValueEncoder::BindFields(const OutboxConfig& config, ColumnFinder& columns) {
  RETURN_IF_ERROR(fields_.AddField("payload", payload_index_, columns.column(payload_index_),
                                   kPayload, config));
  for (const OutboxConfig::Field& field : config.value_fields()) {
    ASSIGN_OR_RETURN(const std::optional<int> index,
                     columns.Optional(field.column(), "value_fields",
                                      config.missing_columns() == OutboxConfig::OMIT));
    if (!index) continue;
    RETURN_IF_ERROR(fields_.AddField(field.name().empty() ? field.column() : field.name(), *index,
                                     columns.column(*index), {Part::kValue}, config));
  }
  constexpr std::string_view kKey = "columns.value_schema_version";
  ASSIGN_OR_RETURN(version_index_, columns.Optional(config.columns().value_schema_version(), kKey));
  if (version_index_ && !columns.Holds(*version_index_, format::oid::IsInteger)) {
    return columns.WrongType(*version_index_, kKey, "an integer");
  }
  return absl::OkStatus();
}

bool ValueEncoder::IsTombstone(Row row) const {
  const pgoutput::Cell& payload = row[payload_index_];
  if (payload.kind == pgoutput::Cell::Kind::kNull) return tombstone_on_empty_ || fields_.empty();
  return tombstone_on_empty_ && can_be_blank_ &&
         std::ranges::all_of(payload.bytes, [](unsigned char c) { return c <= ' '; });
}

absl::Status ValueEncoder::Encode(Row row, std::string_view route, Bytes& value) {
  if (tombstone_on_empty_ && IsTombstone(row)) {
    value.reset();
    return absl::OkStatus();
  }
  if (fields_.empty()) return payload_.Encode(row[payload_index_], value);
  if (fields_.has_schema()) {
    schema_name_.clear();
    absl::StrAppend(&schema_name_, name_prefix_, ToAbsl(route), name_suffix_);
  }
  return fields_.Encode(row, schema_name_, TextAt(row, version_index_), value);
}

}  // namespace walpost::outbox
