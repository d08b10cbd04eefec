#include "outbox/header_encoder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "format/json_text.h"
#include "format/pg_text.h"

namespace walpost::outbox {
namespace {

constexpr std::string_view kRenamedPrefix = "headers.";

// Consumers trust these to be the relay's own, so a row's data cannot supply them.
bool IsReserved(std::string_view name) { return name == "id" || name.starts_with("walpost."); }

bool CanHoldObject(uint32_t type) { return format::oid::IsJson(type) || format::oid::IsText(type); }

// Lines of name=value, as java.util.Properties stores them.
void AppendSpanContext(std::string_view text, std::vector<Header>& headers) {
  for (const absl::string_view line : absl::StrSplit(ToAbsl(text), '\n')) {
    const size_t equals = line.find('=');
    const std::string_view name = ToStd(absl::StripAsciiWhitespace(line.substr(0, equals)));
    if (equals == absl::string_view::npos || name.starts_with('#') || IsReserved(name)) continue;
    headers.push_back({name, ToStd(absl::StripAsciiWhitespace(line.substr(equals + 1)))});
  }
}

}  // namespace

absl::Status HeaderEncoder::Add(const std::string& name, std::optional<int> index, bool omit_null,
                                const OutboxConfig& config, const ColumnFinder& columns) {
  if (!index) return absl::OkStatus();
  ASSIGN_OR_RETURN(ColumnEncoder encoder,
                   ColumnEncoder::Create(columns.column(*index), {Part::kHeader}, config));
  fields_.push_back({name, *index, omit_null, std::move(encoder)});
  return absl::OkStatus();
}

absl::StatusOr<HeaderEncoder> HeaderEncoder::Bind(const OutboxConfig& config, int id_index,
                                                  ColumnFinder& columns) {
  const bool omit = config.missing_columns() == OutboxConfig::OMIT;
  const OutboxConfig::Columns& names = config.columns();
  HeaderEncoder encoder;
  RETURN_IF_ERROR(encoder.Add("id", id_index, false, config, columns));
  for (const OutboxConfig::Field& field : config.header_fields()) {
    ASSIGN_OR_RETURN(const auto index, columns.Optional(field.column(), "header_fields", omit));
    RETURN_IF_ERROR(encoder.Add(field.name().empty() ? field.column() : field.name(), index, false,
                                config, columns));
  }

  // Header name to column and the key that named it. A protobuf map has no order of its own.
  std::map<std::string, std::pair<std::string, std::string>> sorted;
  sorted["schema_version"] = {names.schema_version(), "columns.schema_version"};
  sorted["traceparent"] = {names.traceparent(), "columns.traceparent"};
  for (const auto& [name, column] : config.headers()) {
    sorted[name] = {column, "headers." + Printable(name)};
  }
  for (const auto& [name, source] : sorted) {
    ASSIGN_OR_RETURN(const auto index, columns.Optional(source.first, source.second, omit));
    RETURN_IF_ERROR(encoder.Add(name, index, true, config, columns));
  }

  ASSIGN_OR_RETURN(encoder.span_context_index_,
                   columns.Optional(names.span_context(), "columns.span_context", true));
  ASSIGN_OR_RETURN(encoder.object_index_,
                   columns.Optional(names.headers(), "columns.headers", omit));
  if (encoder.object_index_ && !columns.Holds(*encoder.object_index_, CanHoldObject)) {
    return columns.WrongType(*encoder.object_index_, "columns.headers", "json, jsonb or text");
  }
  encoder.object_column_ = names.headers();
  return encoder;
}

absl::Status HeaderEncoder::Append(Row row, std::vector<Header>& headers) {
  if (const Bytes context = TextAt(row, span_context_index_)) AppendSpanContext(*context, headers);
  for (Field& field : fields_) {
    const pgoutput::Cell& cell = row[field.index];
    if (field.omit_null && cell.kind == pgoutput::Cell::Kind::kNull) continue;
    Header& header = headers.emplace_back();
    header.name = field.name;
    RETURN_IF_ERROR(field.encoder.Encode(cell, header.value));
  }
  const std::string_view object = TextAt(row, object_index_).value_or("");
  return object.empty() ? absl::OkStatus() : AppendObject(object, headers);
}

absl::Status HeaderEncoder::AppendObject(std::string_view json, std::vector<Header>& headers) {
  using Kind = format::JsonDocument::Kind;
  if (const auto outcome = object_.Parse(json); outcome != format::JsonDocument::Outcome::kParsed) {
    return Undeliverable("headers column %s %s", Quoted(object_column_),
                         format::JsonDocument::Explain(outcome));
  }
  if (object_.kind(format::JsonDocument::kRoot) == Kind::kNull) return absl::OkStatus();
  if (object_.kind(format::JsonDocument::kRoot) != Kind::kObject) {
    return Undeliverable("headers column %s does not hold a JSON object", Quoted(object_column_));
  }
  // Room for everything at once, so that no view is left behind. A renamed member may double.
  decoded_.Clear();
  decoded_.Reserve((2 * json.size()) + format::Buffer::kSlack);
  const auto decode = [&](format::JsonDocument::Index string) {
    const size_t start = decoded_.size();
    format::AppendDecodedJsonString(object_.source(string), decoded_);
    return decoded_.view().substr(start);
  };
  object_.ForEachMember(format::JsonDocument::kRoot, [&](auto name, auto value) {
    Header& header = headers.emplace_back();
    header.name = decode(name);
    if (IsReserved(header.name)) {
      const size_t start = decoded_.size() - header.name.size();
      decoded_.Truncate(start);
      decoded_.Append(kRenamedPrefix);
      decode(name);
      header.name = decoded_.view().substr(start);
    }
    if (object_.kind(value) == Kind::kString) {
      header.value = decode(value);
    } else if (object_.kind(value) != Kind::kNull) {
      header.value = object_.source(value);
    }
  });
  return absl::OkStatus();
}

}  // namespace walpost::outbox
