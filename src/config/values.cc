#include "config/values.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "base/units.h"
#include "config/duration.h"

namespace walpost::config {
namespace {

using google::protobuf::Reflection;

bool IsDuration(const Field& field) { return field.cpp_type() == Field::CPPTYPE_MESSAGE; }

// Sizes are in bytes and durations in microseconds.
std::optional<int64_t> ParseNumber(const Field& field, const std::string& text) {
  if (IsDuration(field)) {
    const std::optional<absl::Duration> duration = ParseDuration(text);
    return duration ? std::optional(absl::ToInt64Microseconds(*duration)) : std::nullopt;
  }
  if (OptionsOf(field).size()) return ParseSize(text);
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
}

std::optional<int64_t> ParseBounded(const Field& field, const std::string& text) {
  const std::optional<int64_t> number = ParseNumber(field, text);
  if (!number || *number < ParseNumber(field, OptionsOf(field).min()).value_or(*number) ||
      *number > ParseNumber(field, OptionsOf(field).max()).value_or(*number)) {
    return std::nullopt;
  }
  return number;
}

// Reflection has a pair of accessors for each type: one for a single value, one for a list.
template <typename T>
using Setter = void (Reflection::*)(Message*, const Field*, T) const;

template <typename T>
bool Store(Message& message, const Field& field, std::optional<T> value, Setter<T> set,
           Setter<T> add) {
  if (!value) return false;
  (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field, *value);
  return true;
}

template <typename T>
bool StoreInteger(Message& message, const Field& field, const std::string& text, Setter<T> set,
                  Setter<T> add) {
  const std::optional<int64_t> number = ParseBounded(field, text);
  return number && std::in_range<T>(*number) &&
         Store<T>(message, field, static_cast<T>(*number), set, add);
}

template <typename T>
T Load(const Message& message, const Field& field, int index,
       T (Reflection::*get)(const Message&, const Field*) const,
       T (Reflection::*get_item)(const Message&, const Field*, int) const) {
  const Reflection* reflection = message.GetReflection();
  return index < 0 ? (reflection->*get)(message, &field)
                   : (reflection->*get_item)(message, &field, index);
}

bool StoreDuration(Message& message, const Field& field, const std::string& text) {
  const std::optional<int64_t> microseconds = ParseBounded(field, text);
  if (!microseconds) return false;
  const Reflection& reflection = *message.GetReflection();
  (field.is_repeated() ? reflection.AddMessage(&message, &field)
                       : reflection.MutableMessage(&message, &field))
      ->CopyFrom(ToProto(absl::Microseconds(*microseconds)));
  return true;
}

std::optional<int> ParseEnum(const Field& field, const std::string& text) {
  const auto* value = field.enum_type()->FindValueByName(
      absl::StrReplaceAll(absl::AsciiStrToUpper(absl::StripAsciiWhitespace(text)), {{"-", "_"}}));
  return value == nullptr ? std::nullopt : std::optional(value->number());
}

std::optional<double> ParseDouble(const std::string& text) {
  double number = 0;
  return absl::SimpleAtod(text, &number) && std::isfinite(number) ? std::optional(number)
                                                                  : std::nullopt;
}

std::string ExactSize(uint64_t bytes) {
  const char* unit = "";
  for (const char* larger : {"KiB", "MiB", "GiB"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = larger;
  }
  return absl::StrCat(bytes, unit);
}

std::string ExactDuration(absl::Duration duration) {
  if (duration == absl::ZeroDuration()) return "0s";
  for (const auto& [unit, name] :
       {std::pair(absl::Hours(24), "d"), std::pair(absl::Hours(1), "h"),
        std::pair(absl::Minutes(1), "m"), std::pair(absl::Seconds(1), "s"),
        std::pair(absl::Milliseconds(1), "ms")}) {
    if (duration % unit == absl::ZeroDuration()) return absl::StrCat(duration / unit, name);
  }
  return std::to_string(absl::ToDoubleMilliseconds(duration)) + "ms";
}

std::string Choices(const google::protobuf::EnumDescriptor& type) {
  std::string choices;
  for (int i = 0; i < type.value_count(); ++i) {
    if (i > 0) choices += i + 1 == type.value_count() ? " or " : ", ";
    choices += absl::AsciiStrToLower(type.value(i)->name());
  }
  return choices;
}

}  // namespace

std::optional<bool> ParseBool(const std::string& text) {
  const std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (word == "on" || word == "off") return word == "on";
  bool value = false;
  return absl::SimpleAtob(word, &value) ? std::optional(value) : std::nullopt;
}

bool SetValue(Message& message, const Field& field, const std::string& text) {
  using R = Reflection;
  switch (field.cpp_type()) {
    case Field::CPPTYPE_STRING:
      // C libraries would read no further than a NUL.
      return IsUtf8(text) && text.find('\0') == std::string::npos &&
             Store<std::string>(message, field, text, &R::SetString, &R::AddString);
    case Field::CPPTYPE_BOOL:
      return Store(message, field, ParseBool(text), &R::SetBool, &R::AddBool);
    case Field::CPPTYPE_ENUM:
      return Store(message, field, ParseEnum(field, text), &R::SetEnumValue, &R::AddEnumValue);
    case Field::CPPTYPE_INT32:
      return StoreInteger(message, field, text, &R::SetInt32, &R::AddInt32);
    case Field::CPPTYPE_UINT32:
      return StoreInteger(message, field, text, &R::SetUInt32, &R::AddUInt32);
    case Field::CPPTYPE_INT64:
      return StoreInteger(message, field, text, &R::SetInt64, &R::AddInt64);
    case Field::CPPTYPE_UINT64:
      return StoreInteger(message, field, text, &R::SetUInt64, &R::AddUInt64);
    case Field::CPPTYPE_DOUBLE:
      return Store(message, field, ParseDouble(text), &R::SetDouble, &R::AddDouble);
    case Field::CPPTYPE_FLOAT:
      return Store<float>(message, field, ParseDouble(text), &R::SetFloat, &R::AddFloat);
    case Field::CPPTYPE_MESSAGE:
      return StoreDuration(message, field, text);
  }
  return false;
}

std::string GetValue(const Message& message, const Field& field, int index) {
  using R = Reflection;
  const auto load = [&](auto get, auto get_item) {
    return Load(message, field, index, get, get_item);
  };
  const auto integer = [&](auto number) {
    return OptionsOf(field).size() ? ExactSize(number) : std::to_string(number);
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_STRING:
      return load(&R::GetString, &R::GetRepeatedString);
    case Field::CPPTYPE_BOOL:
      return load(&R::GetBool, &R::GetRepeatedBool) ? "true" : "false";
    case Field::CPPTYPE_ENUM:
      return absl::AsciiStrToLower(load(&R::GetEnum, &R::GetRepeatedEnum)->name());
    case Field::CPPTYPE_INT32:
      return integer(load(&R::GetInt32, &R::GetRepeatedInt32));
    case Field::CPPTYPE_UINT32:
      return integer(load(&R::GetUInt32, &R::GetRepeatedUInt32));
    case Field::CPPTYPE_INT64:
      return integer(load(&R::GetInt64, &R::GetRepeatedInt64));
    case Field::CPPTYPE_UINT64:
      return integer(load(&R::GetUInt64, &R::GetRepeatedUInt64));
    case Field::CPPTYPE_DOUBLE:
      return absl::StrCat(load(&R::GetDouble, &R::GetRepeatedDouble));
    case Field::CPPTYPE_FLOAT:
      return absl::StrCat(load(&R::GetFloat, &R::GetRepeatedFloat));
    case Field::CPPTYPE_MESSAGE:
      break;
  }
  const Reflection& reflection = *message.GetReflection();
  google::protobuf::Duration duration;
  duration.CopyFrom(index < 0 ? reflection.GetMessage(message, &field)
                              : reflection.GetRepeatedMessage(message, &field, index));
  return ExactDuration(ToDuration(duration));
}

std::string Expected(const Field& field) {
  const Field::CppType type = field.cpp_type();
  if (type == Field::CPPTYPE_STRING) return "text";
  if (type == Field::CPPTYPE_BOOL) return "true or false";
  if (type == Field::CPPTYPE_ENUM) return Choices(*field.enum_type());
  if (type == Field::CPPTYPE_DOUBLE || type == Field::CPPTYPE_FLOAT) return "a number";
  const Key& options = OptionsOf(field);
  std::string expected = options.size() ? "a size such as 32MiB" : "a whole number";
  if (IsDuration(field)) expected = "a duration such as 90s";
  if (!options.min().empty()) expected += ", at least " + options.min();
  if (!options.max().empty()) expected += ", at most " + options.max();
  return expected;
}

}  // namespace walpost::config
