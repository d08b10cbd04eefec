#include "outbox/column_encoder.h"

#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "format/json_text.h"
#include "format/pg_text.h"

namespace walpost::outbox {
namespace {

// Our key for a part's format, and Debezium's.
std::string FormatKey(Part part) {
  constexpr std::array kKeys = {"key.format (key.converter)", "value.format (value.converter)",
                                "headers.format (header.converter)"};
  return std::string("outbox.encoding.") + kKeys.at(static_cast<size_t>(part));
}

bool MayHoldJson(const Column& column) {
  return format::oid::IsJson(column.type_oid) || format::oid::IsText(column.type_oid) ||
         column.type_name == "citext";
}

// Null unless the text is a boolean or an integer in its usual spelling.
const char* LiteralType(std::string_view text) {
  if (text == "true" || text == "false") return "boolean";
  int64_t number = 0;
  if (!absl::SimpleAtoi(ToAbsl(text), &number) || std::to_string(number) != text) return nullptr;
  if (std::in_range<int8_t>(number)) return "int8";
  if (std::in_range<int16_t>(number)) return "int16";
  return std::in_range<int32_t>(number) ? "int32" : "int64";
}

}  // namespace

const format::Encoder& EncoderOf(Part part, const OutboxConfig& config) {
  if (part == Part::kHeader) return config.encoding().headers();
  return part == Part::kKey ? config.encoding().key() : config.encoding().value();
}

absl::StatusOr<ColumnEncoder> ColumnEncoder::Create(const Column& column, Use use,
                                                    const OutboxConfig& config) {
  format::Encoder encoder = EncoderOf(use.part, config);
  if (use.in_struct && !format::IsJsonFormat(encoder)) encoder.set_format(format::Encoder::JSON);
  const bool is_text = encoder.format() == format::Encoder::TEXT;
  const bool expands = use.is_payload && config.expand_json() && MayHoldJson(column);
  if (expands && !format::IsJsonFormat(encoder)) {
    return ConfigError("outbox.expand_json (table.expand.json.payload) needs a JSON format in %s",
                       FormatKey(use.part))
        .Detail("Debezium sends Java's text for a struct, such as Struct{a=1}, in this case.")
        .Hint("Turn expansion off to send the payload as it is stored.");
  }

  ColumnEncoder result;
  result.name_ = column.name;
  result.format_ = encoder.format();
  result.verbatim_ = is_text && column.type_oid != format::oid::kBytea;
  if (result.verbatim_) return result;

  ASSIGN_OR_RETURN(result.type_,
                   format::ConnectType::Create(
                       column, is_text ? format::Encoding() : config.encoding(), encoder));
  const bool is_bytes = result.type_.is_bytes();
  result.raw_bytes_ = is_bytes && (is_text || encoder.format() == format::Encoder::BYTES ||
                                   encoder.bytea() == format::Encoder::RAW);
  result.null_stays_null_ =
      !format::IsJsonFormat(encoder) || (is_bytes && encoder.bytea() != format::Encoder::FORMATTED);
  if (encoder.format() == format::Encoder::BYTES && !is_bytes) {
    return ConfigError("%s sends bytes alone, but column %s has type %s", FormatKey(use.part),
                       Quoted(column.name), Printable(column.type_name))
        .Hint("Choose another format, or a bytea column with outbox.encoding.binary: bytes.");
  }
  if (encoder.format() == format::Encoder::STRING && !result.raw_bytes_ &&
      !result.type_.has_string_form()) {
    return ConfigError("%s cannot send column %s of type %s as a string", FormatKey(use.part),
                       Quoted(column.name), Printable(column.type_name))
        .Detail("Debezium's StringConverter sends a Java object's description, not its value.")
        .Hint("Choose another format, or another binary, decimal or time mode.");
  }
  if (expands || column.is_json_value) {
    result.expansion_ = std::make_unique<format::JsonExpansion>(format::JsonExpansion::Options{
        config.keep_nulls(), config.keep_empty_arrays(), column.type_oid == format::oid::kJsonb});
    result.inferred_schema_ = std::make_unique<format::InferredSchema>();
    format::Buffer name;
    format::AppendJsonString(column.name, name);
    result.struct_name_ = name.view().substr(1, name.size() - 2);
  }
  return result;
}

absl::Status ColumnEncoder::Load(const pgoutput::Cell& cell) {
  expanded_ = false;
  if (!type_.Convert(cell, datum_)) [[unlikely]] {
    return Undeliverable("column %s holds a value that its format cannot express", Quoted(name_))
        .Detail("Such values are NaN or an infinity in a precise decimal, and an array of arrays.");
  }
  if (expansion_ == nullptr || datum_.kind == format::Datum::Kind::kNull) return absl::OkStatus();
  const format::JsonDocument::Outcome outcome = expansion_->Parse(datum_.text);
  if (outcome == format::JsonDocument::Outcome::kTooDeep) {
    return Undeliverable("column %s %s", Quoted(name_), format::JsonDocument::Explain(outcome));
  }
  expanded_ = outcome == format::JsonDocument::Outcome::kParsed;
  return absl::OkStatus();
}

bool ColumnEncoder::AppendSchema(format::Buffer& out) {
  if (expanded_) return inferred_schema_->Append(*expansion_, struct_name_, out);
  out.Append(type_.schema());
  return true;
}

void ColumnEncoder::AppendJson(format::Buffer& out) {
  if (expanded_) {
    expansion_->AppendJson(out);
  } else {
    type_.AppendJson(datum_, out);
  }
}

absl::Status ColumnEncoder::Transcode(const pgoutput::Cell& cell, Bytes& bytes) {
  bytes.reset();
  RETURN_IF_ERROR(Load(cell));
  if (datum_.kind == format::Datum::Kind::kNull && null_stays_null_) return absl::OkStatus();
  if (raw_bytes_) {
    bytes = datum_.text;
  } else if (expanded_ || format_ == format::Encoder::JSON ||
             format_ == format::Encoder::JSON_WITH_SCHEMA) {
    out_.Clear();
    AppendJsonRecord(*this, format_ == format::Encoder::JSON_WITH_SCHEMA, out_);
    bytes = out_.view();
  } else {
    bytes = datum_.kind == format::Datum::Kind::kBytes ? type_.Base64(datum_.text) : datum_.text;
  }
  return absl::OkStatus();
}

std::string EncodeHeaderText(std::string_view text, const OutboxConfig& config) {
  const Column column{.type_oid = format::oid::kText, .not_null = true};
  absl::StatusOr<ColumnEncoder> encoder = ColumnEncoder::Create(column, {Part::kHeader}, config);
  Bytes bytes = text;
  if (encoder.ok()) encoder->Encode({pgoutput::Cell::Kind::kText, text}, bytes).IgnoreError();
  return std::string(bytes.value_or(text));
}

std::string EncodeHeaderLiteral(std::string_view text, const OutboxConfig& config) {
  const char* type = LiteralType(text);
  if (type == nullptr) return EncodeHeaderText(text, config);
  if (config.encoding().headers().format() != format::Encoder::JSON_WITH_SCHEMA)
    return std::string(text);
  return absl::StrFormat(R"({"schema":{"type":"%s","optional":false},"payload":%s})", type, text);
}

}  // namespace walpost::outbox
