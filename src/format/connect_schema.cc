// The half of ConnectType that runs once for a column.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "format/connect_type.h"
#include "format/iso_time.h"
#include "format/json_text.h"
#include "format/pattern.h"
#include "format/pg_text.h"

namespace walpost::format {
namespace {

constexpr std::array kPlainStrings = {
    oid::kText,      oid::kVarchar,  oid::kBpchar,  oid::kChar,      oid::kName,
    oid::kInet,      oid::kCidr,     oid::kMacaddr, oid::kMacaddr8,  oid::kInt4Range,
    oid::kInt8Range, oid::kNumRange, oid::kTsRange, oid::kTstzRange, oid::kDateRange};

// What a schema shows for a default that a function computes. Null if the type shows none at all.
std::optional<std::string_view> Placeholder(const Column& column) {
  switch (column.type_oid) {
    case oid::kBool:
      return "false";
    case oid::kInt2:
    case oid::kInt4:
    case oid::kInt8:
    case oid::kFloat4:
    case oid::kFloat8:
    case oid::kNumeric:
      return "0";
    case oid::kJson:
    case oid::kJsonb:
      return "{}";
    case oid::kUuid:
      return "00000000-0000-0000-0000-000000000000";
    case oid::kDate:
    case oid::kTimestamp:
    case oid::kTimestamptz:
      return "1970-01-01";
    case oid::kTime:
    case oid::kInterval:
      return "00:00:00";
    default:
      if (oid::IsText(column.type_oid) || (column.is_enum && column.element_oid == 0)) return "";
      return std::nullopt;
  }
}

// The column's default as Debezium reads it: a placeholder, the first quoted text, or a bare value.
std::optional<std::string> DefaultText(const Column& column) {
  static const Pattern kComputed = *Pattern::CompileIgnoringCase(
      R"((?s)\(?[\w.]+\(.*\).*|current_(date|time|timestamp)|localtime(stamp)?)");
  const std::string& expression = column.default_expression;
  const std::optional<std::string_view> placeholder = Placeholder(column);
  if (!placeholder || expression.empty() || expression.starts_with("NULL::")) return std::nullopt;
  if (kComputed.Matches(expression)) return std::string(*placeholder);
  const size_t quote = expression.find('\'');
  if (quote == std::string::npos) return expression;
  std::string text;
  for (size_t at = quote + 1; at < expression.size(); ++at) {
    if (expression[at] == '\'') {
      ++at;
      if (expression[at] != '\'') break;  // A quote inside the text is doubled.
    }
    text += expression[at];
  }
  return text;
}

std::string JsonString(std::string_view text) {
  Buffer json;
  AppendJsonString(text, json);
  return std::string(json.view());
}

}  // namespace

absl::StatusOr<ConnectType> ConnectType::Create(const Column& column, const Encoding& encoding,
                                                const Encoder& encoder) {
  ConnectType type;
  type.format_ = encoder.format();
  type.is_json_ = IsJsonFormat(encoder);
  type.decimals_as_bytes_ = type.is_json_ && !encoder.decimals_as_numbers();
  type.optional_ = !column.not_null;
  if (!type.Choose(column, encoding, encoder)) {
    return ConfigError("column %s has type %s, which only the format text can send",
                       Quoted(column.name), Printable(column.type_name))
        .Hint("Leave the column out, or change its type to text.");
  }
  if (encoder.format() == Encoder::JSON_WITH_SCHEMA) type.AddDefault(column);
  return type;
}

void ConnectType::Set(Conversion conversion, std::string_view type, std::string_view name) {
  conversion_ = conversion;
  schema_ = absl::StrFormat(R"({"type":%s,"optional":%s)",
                            type.starts_with('"') ? std::string(type) : JsonString(type),
                            optional_ ? "true" : "false");
  if (!name.empty()) absl::StrAppendFormat(&schema_, R"(,"name":"%s","version":1)", name);
}

bool ConnectType::Choose(const Column& column, const Encoding& encoding, const Encoder& encoder) {
  using enum Conversion;
  const uint32_t type = column.type_oid;
  if (column.element_oid != 0) return ChooseArray(column, encoding, encoder);
  if (column.is_enum) {
    Set(kString, "string", "io.debezium.data.Enum");
    absl::StrAppend(&schema_, R"(,"parameters":{"allowed":)",
                    JsonString(absl::StrJoin(column.enum_labels, ",")), "}");
  } else if (std::ranges::count(kPlainStrings, type) > 0 || column.type_name == "citext") {
    Set(kString, "string");
  } else if (oid::IsJson(type)) {
    Set(kString, "string", "io.debezium.data.Json");
  } else if (type == oid::kUuid) {
    Set(kString, "string", "io.debezium.data.Uuid");
  } else if (type == oid::kXml) {
    Set(kString, "string", "io.debezium.data.Xml");
  } else if (column.type_name == "ltree") {
    Set(kString, "string", "io.debezium.data.Ltree");
  } else if (type == oid::kInt2) {
    Set(kInteger, "int16");
  } else if (type == oid::kInt4) {
    Set(kInteger, "int32");
  } else if (type == oid::kInt8 || type == oid::kOid) {
    Set(kInteger, "int64");
  } else if (type == oid::kBool) {
    Set(kBoolean, "boolean");
  } else if (type == oid::kFloat4) {
    Set(kFloat, "float");
  } else if (type == oid::kFloat8) {
    Set(kDouble, "double");
  } else if (type == oid::kNumeric) {
    ChooseDecimal(column.type_modifier, encoding.decimals());
  } else if (type == oid::kBytea) {
    ChooseBinary(encoding.binary());
  } else if (type == oid::kInterval && encoding.intervals() == Encoding::NUMERIC) {
    Set(kIntervalMicros, "int64", "io.debezium.time.MicroDuration");
  } else if (type == oid::kInterval) {
    Set(kIntervalString, "string", "io.debezium.time.Interval");
  } else {
    ChooseTime(column, encoding.times());
  }
  return !schema_.empty();
}

void ConnectType::ChooseDecimal(int32_t modifier, Encoding::Decimals mode) {
  using enum Conversion;
  if (mode == Encoding::DOUBLE) {
    Set(kDouble, "double");
  } else if (mode == Encoding::STRING) {
    Set(kDecimalString, "string");
  } else if (modifier < 0) {
    Set(kVariableDecimal,
        R"("struct","fields":[{"type":"int32","optional":false,"field":"scale"},)"
        R"({"type":"bytes","optional":false,"field":"value"}])",
        "io.debezium.data.VariableScaleDecimal");
    schema_ += R"(,"doc":"Variable scaled decimal")";
  } else {
    // Past a header of 4, the modifier holds the precision above an 11-bit signed scale.
    digits_ = (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
    Set(kDecimal, "bytes", "org.apache.kafka.connect.data.Decimal");
    absl::StrAppendFormat(&schema_,
                          R"(,"parameters":{"scale":"%d","connect.decimal.precision":"%d"})",
                          digits_, (modifier - 4) >> 16);
  }
}

void ConnectType::ChooseBinary(Encoding::Binary mode) {
  using enum Conversion;
  // In the order of Encoding::Binary.
  constexpr std::array kConversions = {kBytes, kBase64, kBase64UrlSafe, kHex};
  Set(kConversions.at(mode), mode == Encoding::BYTES ? "bytes" : "string");
}

void ConnectType::ChooseTime(const Column& column, Encoding::Times mode) {
  using enum Conversion;
  const uint32_t type = column.type_oid;
  const int precision = column.type_modifier < 0 ? 6 : column.type_modifier;
  is_time_of_day_ = type == oid::kTime || type == oid::kTimetz;
  digits_ = type == oid::kTimestamptz ? precision : kShortestFraction;
  const Conversion iso = is_time_of_day_ ? kIsoTime : kIsoTimestamp;
  const std::string noun = is_time_of_day_ ? "Time" : "Timestamp";
  const char* millis_type = is_time_of_day_ ? "int32" : "int64";
  const bool adapts = mode == Encoding::ADAPTIVE ||
                      (mode == Encoding::ADAPTIVE_TIME_MICROSECONDS && !is_time_of_day_);

  if (type == oid::kTimestamptz || type == oid::kTimetz) {
    Set(iso, "string", "io.debezium.time.Zoned" + noun);
  } else if (type == oid::kDate && mode == Encoding::CONNECT) {
    Set(kJavaDays, "int32", "org.apache.kafka.connect.data.Date");
  } else if (type == oid::kDate && mode == Encoding::ISOSTRING) {
    Set(kIsoDate, "string", "io.debezium.time.IsoDate");
  } else if (type == oid::kDate) {
    Set(kDays, "int32", "io.debezium.time.Date");
  } else if (type != oid::kTime && type != oid::kTimestamp) {
    schema_.clear();
  } else if (mode == Encoding::CONNECT) {
    Set(kJavaMillis, millis_type, "org.apache.kafka.connect.data." + noun);
  } else if (mode == Encoding::ISOSTRING) {
    Set(iso, "string", "io.debezium.time.Iso" + noun);
  } else if (mode == Encoding::NANOSECONDS) {
    Set(kNanos, "int64", "io.debezium.time.Nano" + noun);
  } else if (adapts && precision <= 3) {
    Set(kMillis, millis_type, "io.debezium.time." + noun);
  } else {
    Set(kMicros, "int64", "io.debezium.time.Micro" + noun);
  }
}

bool ConnectType::ChooseArray(const Column& column, const Encoding& encoding,
                              const Encoder& encoder) {
  const Column item{.type_oid = column.element_oid,
                    .type_modifier = column.type_modifier,
                    .type_name = std::string(absl::StripPrefix(column.type_name, "_")),
                    .not_null = column.is_enum,
                    .is_enum = column.is_enum,
                    .enum_labels = column.enum_labels};
  absl::StatusOr<ConnectType> element = Create(item, encoding, encoder);
  if (!element.ok()) return false;
  element_ = std::make_unique<ConnectType>(*std::move(element));
  Set(Conversion::kArray, absl::StrCat(R"("array","items":)", element_->schema(), "}"));
  return true;
}

void ConnectType::AddDefault(const Column& column) {
  const std::optional<std::string> text = DefaultText(column);
  if (!text || conversion_ == Conversion::kVariableDecimal) return;
  // Integers pass through unread, so an expression such as (1 + 2) must be caught here.
  if (conversion_ == Conversion::kInteger &&
      text->find_first_not_of("-0123456789") != std::string::npos) {
    return;
  }
  Datum datum;
  if (!Convert({pgoutput::Cell::Kind::kText, *text}, datum)) return;
  Buffer json;
  AppendJson(datum, json);
  absl::StrAppend(&schema_, R"(,"default":)", ToAbsl(json.view()));
}

bool ConnectType::has_string_form() const {
  using enum Conversion;
  if (conversion_ == kArray) return element_->has_string_form();
  return conversion_ != kBytes && conversion_ != kVariableDecimal && conversion_ != kJavaDays &&
         conversion_ != kJavaMillis;
}

}  // namespace walpost::format
