#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "format/buffer.h"
#include "format/column.h"
#include "pgoutput/cell.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::format {

using Encoding = OutboxConfig::Encoding;
using Encoder = OutboxConfig::Encoder;

inline bool IsJsonFormat(const Encoder& encoder) {
  return encoder.format() == Encoder::JSON || encoder.format() == Encoder::JSON_WITH_SCHEMA;
}

// A column's value on its way into a format.
struct Datum {
  enum class Kind : uint8_t {
    kNull,
    kString,   // In quotes, where the format has them.
    kLiteral,  // A number, boolean, array or struct, already spelled for the format.
    kBytes,
  };

  Kind kind = Kind::kNull;
  std::string_view text;
};

// How Debezium carries one column's type through Kafka Connect, and how one of Connect's formats
// spells its values.
class ConnectType {
 public:
  // The error is a ConfigError.
  static absl::StatusOr<ConnectType> Create(const Column& column, const Encoding& encoding,
                                            const Encoder& encoder);

  // False if Connect has no such value, as with a NaN decimal. The datum views the cell or this
  // object, until the next call.
  bool Convert(const pgoutput::Cell& cell, Datum& datum);
  void AppendJson(const Datum& datum, Buffer& out);
  std::string_view Base64(std::string_view bytes);

  // The schema in JSON, less its closing brace.
  const std::string& schema() const { return schema_; }
  bool is_bytes() const { return conversion_ == Conversion::kBytes; }
  // Whether StringConverter prints the value, and not a Java object's description of itself.
  bool has_string_form() const;

 private:
  enum class Conversion : uint8_t {
    kString,
    kInteger,
    kBoolean,
    kFloat,
    kDouble,
    kDecimal,
    kVariableDecimal,
    kDecimalString,
    kBytes,
    kBase64,
    kBase64UrlSafe,
    kHex,
    kDays,
    kMillis,
    kMicros,
    kNanos,
    kJavaDays,  // These two are a java.util.Date, which only JSON writes as a number.
    kJavaMillis,
    kIsoDate,
    kIsoTime,
    kIsoTimestamp,
    kIntervalMicros,
    kIntervalString,
    kArray,
  };

  // In connect_schema.cc: these choose the conversion and begin the schema.
  bool Choose(const Column& column, const Encoding& encoding, const Encoder& encoder);
  void ChooseDecimal(int32_t modifier, Encoding::Decimals mode);
  void ChooseBinary(Encoding::Binary mode);
  void ChooseTime(const Column& column, Encoding::Times mode);
  bool ChooseArray(const Column& column, const Encoding& encoding, const Encoder& encoder);
  void Set(Conversion conversion, std::string_view type, std::string_view name = {});
  void AddDefault(const Column& column);

  // In connect_type.cc: these write the value to text_, and say what kind it is; kNull if none.
  Datum::Kind ConvertFloat(std::string_view text);
  Datum::Kind ConvertDecimal(std::string_view text);
  Datum::Kind ConvertTime(std::string_view text);
  Datum::Kind ConvertInterval(std::string_view text);
  Datum::Kind ConvertArray(std::string_view text);
  bool ConvertBinary(const pgoutput::Cell& cell, Datum& datum);
  void AppendElement(const Datum& element);

  Conversion conversion_ = Conversion::kString;
  Encoder::Format format_ = Encoder::JSON;
  bool is_json_ = false;
  bool decimals_as_bytes_ = false;
  bool optional_ = true;
  bool is_time_of_day_ = false;
  int digits_ = 0;  // A decimal's scale, or the digits of a second.
  std::unique_ptr<ConnectType> element_;
  std::string schema_;
  Buffer text_;
  Buffer scratch_;
  std::string base64_;
};

}  // namespace walpost::format
