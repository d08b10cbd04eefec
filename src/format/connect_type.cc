// The half of ConnectType that runs for each value.

#include "format/connect_type.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "absl/strings/escaping.h"
#include "base/text.h"
#include "format/iso_time.h"
#include "format/java_number.h"
#include "format/json_text.h"
#include "format/pg_text.h"

namespace walpost::format {
namespace {

using Kind = Datum::Kind;
using pgoutput::Cell;

constexpr absl::Duration kDay = absl::Hours(24);

bool IsInfinite(absl::Time time) {
  return time == absl::InfiniteFuture() || time == absl::InfinitePast();
}

int64_t ToMillis(absl::Time time) {
  // The PostgreSQL JDBC driver's stand-ins for the infinities.
  if (time == absl::InfiniteFuture()) return 9'223'372'036'825'200'000;
  if (time == absl::InfinitePast()) return -9'223'372'036'832'400'000;
  return absl::ToUnixMillis(time);
}

int64_t ToDays(absl::Time time) {
  using Limits = std::numeric_limits<int32_t>;
  return std::clamp<int64_t>((time - absl::UnixEpoch()) / kDay, Limits::min(), Limits::max());
}

// SimpleHeaderConverter guesses from a java.util.Date's value what it stands for.
void AppendJavaDate(absl::Time time, Buffer& out) {
  const absl::Duration since_epoch = absl::Milliseconds(absl::ToUnixMillis(time));
  if (since_epoch < kDay) {
    AppendIsoClock(time, 3, out);
  } else if (since_epoch % kDay == absl::ZeroDuration()) {
    AppendIsoDate(time, out);
    return;
  } else {
    AppendIsoTimestamp(time, 3, out);
  }
  out.Append('Z');
}

template <typename Float>
bool Read(std::string_view text, Float& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

bool ConnectType::Convert(const Cell& cell, Datum& datum) {
  using enum Conversion;
  datum = {Kind::kNull, cell.bytes};
  if (cell.kind == Cell::Kind::kNull) return true;
  text_.Clear();
  switch (conversion_) {
    case kString:
      datum.kind = Kind::kString;
      return true;
    case kInteger:
      datum.kind = Kind::kLiteral;
      return true;
    case kBoolean:
      datum = {Kind::kLiteral, cell.bytes.starts_with('t') ? "true" : "false"};
      return true;
    case kBytes:
    case kBase64:
    case kBase64UrlSafe:
    case kHex:
      return ConvertBinary(cell, datum);
    case kFloat:
    case kDouble:
      datum.kind = ConvertFloat(cell.bytes);
      break;
    case kDecimal:
    case kVariableDecimal:
    case kDecimalString:
      datum.kind = ConvertDecimal(cell.bytes);
      break;
    case kIntervalMicros:
    case kIntervalString:
      datum.kind = ConvertInterval(cell.bytes);
      break;
    case kArray:
      datum.kind = ConvertArray(cell.bytes);
      break;
    default:
      datum.kind = ConvertTime(cell.bytes);
  }
  datum.text = text_.view();
  return datum.kind != Kind::kNull;
}

std::string_view ConnectType::Base64(std::string_view bytes) {
  absl::Base64Escape(ToAbsl(bytes), &base64_);
  return base64_;
}

void ConnectType::AppendJson(const Datum& datum, Buffer& out) {
  if (datum.kind == Kind::kString) {
    AppendJsonString(datum.text, out);
  } else if (datum.kind == Kind::kBytes) {
    AppendJsonString(Base64(datum.text), out);
  } else {
    out.Append(datum.kind == Kind::kNull ? "null" : datum.text);
  }
}

bool ConnectType::ConvertBinary(const Cell& cell, Datum& datum) {
  std::string_view bytes = cell.bytes;
  if (cell.kind == Cell::Kind::kText) {
    scratch_.Clear();
    if (!AppendByteaBytes(bytes, scratch_)) return false;
    bytes = scratch_.view();
  }
  if (conversion_ == Conversion::kBytes) {
    datum = {Kind::kBytes, bytes};
  } else if (conversion_ == Conversion::kHex) {
    AppendHex(bytes, text_);
    datum = {Kind::kString, text_.view()};
  } else if (conversion_ == Conversion::kBase64) {
    datum = {Kind::kString, Base64(bytes)};
  } else {
    absl::WebSafeBase64Escape(ToAbsl(bytes), &base64_);
    base64_.append((4 - (base64_.size() % 4)) % 4, '=');  // Java pads it.
    datum = {Kind::kString, base64_};
  }
  return true;
}

Kind ConnectType::ConvertFloat(std::string_view text) {
  if (text == "NaN" || text.ends_with("Infinity")) {
    text_.Append(text);
    return is_json_ ? Kind::kString : Kind::kLiteral;
  }
  if (float value = 0; conversion_ == Conversion::kFloat && Read(text, value)) {
    AppendJavaFloat(value, text_);
  } else if (double wide = 0; Read(text, wide)) {
    AppendJavaDouble(wide, text_);
  } else {
    return Kind::kNull;
  }
  return Kind::kLiteral;
}

Kind ConnectType::ConvertDecimal(std::string_view text) {
  if (conversion_ == Conversion::kDecimalString) {
    if (text == "NaN") text = "NAN";
    if (text == "Infinity") text = "POSITIVE_INFINITY";
    text_.Append(text == "-Infinity" ? "NEGATIVE_INFINITY" : text);
    return Kind::kString;
  }
  BigDecimal decimal;
  if (!BigDecimal::Parse(text, scratch_, decimal)) return Kind::kNull;
  if (conversion_ == Conversion::kVariableDecimal) {
    decimal.StripTrailingZeros(0);
    decimal.AppendUnscaledBytes(text_);
    const std::string_view unscaled = Base64(text_.view());
    text_.Clear();
    text_.Append(R"({"scale":)");
    text_.AppendInteger(decimal.scale);
    text_.Append(R"(,"value":)");
    AppendJsonString(unscaled, text_);
    text_.Append('}');
    return Kind::kLiteral;
  }
  // Stored values have the column's scale, unless that is negative; a default may have any.
  decimal.StripTrailingZeros(digits_);
  if (decimal.digits == "0") decimal.scale = digits_;
  if (decimal.scale < digits_) {
    const size_t length = decimal.digits.size() + digits_ - decimal.scale;
    for (; decimal.scale < digits_; ++decimal.scale) scratch_.Append('0');
    decimal.digits = scratch_.view().substr(scratch_.size() - length);
  }
  if (decimals_as_bytes_) {
    decimal.AppendUnscaledBytes(text_);
    return Kind::kBytes;
  }
  decimal.AppendText(text_);
  return Kind::kLiteral;
}

Kind ConnectType::ConvertTime(std::string_view text) {
  using enum Conversion;
  std::optional<absl::Time> time;
  if (!is_time_of_day_) {
    time = ParseTimestamp(text);
  } else if (const std::optional<absl::Duration> since_midnight = ParseTimeOfDay(text)) {
    time = absl::UnixEpoch() + *since_midnight;
  }
  if (!time) return Kind::kNull;

  const bool is_java_date = !is_json_ && (conversion_ == kJavaDays || conversion_ == kJavaMillis);
  if (!is_java_date && conversion_ < kIsoDate) {
    if (conversion_ == kDays || conversion_ == kJavaDays) {
      text_.AppendInteger(ToDays(*time));
    } else if (conversion_ == kMillis || conversion_ == kJavaMillis) {
      text_.AppendInteger(ToMillis(*time));
    } else {
      text_.AppendInteger(conversion_ == kMicros ? absl::ToUnixMicros(*time)
                                                 : absl::ToUnixNanos(*time));
    }
    return Kind::kLiteral;
  }
  if (IsInfinite(*time)) {
    text_.Append(text);
    return Kind::kString;
  }
  if (is_java_date) {
    AppendJavaDate(*time, text_);
    return Kind::kLiteral;
  }
  if (conversion_ == kIsoDate) AppendIsoDate(*time, text_);
  if (conversion_ == kIsoTime) AppendIsoClock(*time, digits_, text_);
  if (conversion_ == kIsoTimestamp) AppendIsoTimestamp(*time, digits_, text_);
  text_.Append('Z');
  return Kind::kString;
}

Kind ConnectType::ConvertInterval(std::string_view text) {
  const std::optional<Interval> interval = ParseInterval(text);
  if (!interval) return Kind::kNull;
  if (conversion_ == Conversion::kIntervalMicros) {
    const absl::Duration month = kDay * 365.25 / 12;
    text_.AppendInteger(absl::ToInt64Microseconds(interval->months * month + interval->days * kDay +
                                                  interval->time));
    return Kind::kLiteral;
  }
  const auto append = [&](int64_t count, std::string_view unit) {
    text_.AppendInteger(count);
    text_.Append(unit);
  };
  text_.Append('P');
  append(interval->months / 12, "Y");
  append(interval->months % 12, "M");
  append(interval->days, "DT");
  append(absl::ToInt64Hours(interval->time), "H");
  append(absl::ToInt64Minutes(interval->time) % 60, "M");
  const int64_t micros = absl::ToInt64Microseconds(interval->time % absl::Minutes(1));
  if (micros < 0) text_.Append('-');
  text_.AppendInteger(std::abs(micros) / 1'000'000);
  AppendFraction(std::abs(micros) % 1'000'000, kShortestFraction, text_);
  text_.Append('S');
  return Kind::kString;
}

Kind ConnectType::ConvertArray(std::string_view text) {
  text_.Append('[');
  std::string_view separator;
  const bool converted = ForEachArrayElement(text, scratch_, [&](Bytes bytes) {
    Datum element;
    if (!element_->Convert(bytes ? Cell{Cell::Kind::kText, *bytes} : Cell(), element)) return false;
    text_.Append(separator);
    separator = format_ == Encoder::STRING ? ", " : ",";
    AppendElement(element);
    return true;
  });
  text_.Append(']');
  return converted ? Kind::kLiteral : Kind::kNull;
}

void ConnectType::AppendElement(const Datum& element) {
  if (is_json_ || element.kind != Kind::kString) {
    element_->AppendJson(element, text_);
  } else if (format_ == Encoder::STRING) {
    text_.Append(element.text);
  } else {
    // SimpleHeaderConverter escapes these two and nothing else.
    text_.Append('"');
    for (const char c : element.text) {
      if (c == '"' || c == '\\') text_.Append('\\');
      text_.Append(c);
    }
    text_.Append('"');
  }
}

}  // namespace walpost::format
