#include "format/java_number.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <limits>
#include <optional>

#include "absl/container/inlined_vector.h"

namespace walpost::format {
namespace {

// d.ddd times ten to the power of `exponent`, with no zeros at either end. Zero has no digits.
struct Scientific {
  bool negative = false;
  std::array<char, std::numeric_limits<double>::max_digits10> digits{};
  int count = 0;
  int exponent = 0;

  bool operator==(const Scientific&) const = default;
};

// Null if the number has more digits, or a larger exponent, than any double.
std::optional<Scientific> ReadScientific(std::string_view token) {
  constexpr int64_t kFarOutOfRange = 1000;
  Scientific number;
  number.negative = token.front() == '-';
  int64_t exponent = -1;
  int64_t zeros = 0;  // Seen since the last other digit.
  bool in_fraction = false;
  size_t at = number.negative ? 1 : 0;
  for (; at < token.size() && token[at] != 'e' && token[at] != 'E'; ++at) {
    const char c = token[at];
    if (c == '.') {
      in_fraction = true;
    } else if (c == '0' && number.count == 0) {
      if (in_fraction) --exponent;
    } else {
      if (!in_fraction) ++exponent;
      if (c == '0') {
        ++zeros;
        continue;
      }
      if (number.count + zeros >= std::ssize(number.digits)) return std::nullopt;
      for (; zeros > 0; --zeros) number.digits[number.count++] = '0';
      number.digits[number.count++] = c;
    }
  }
  if (number.count == 0) return number;
  if (at < token.size()) {
    int32_t written = 0;
    const char* start = token.data() + at + (token[at + 1] == '+' ? 2 : 1);
    if (std::from_chars(start, token.data() + token.size(), written).ec != std::errc()) {
      return std::nullopt;
    }
    exponent += written;
  }
  if (std::abs(exponent) > kFarOutOfRange) return std::nullopt;
  number.exponent = static_cast<int>(exponent);
  return number;
}

template <typename Float>
Scientific Shortest(Float value) {
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::scientific)
          .ptr;
  return ReadScientific(std::string_view(text.data(), end)).value_or(Scientific());
}

void Append(const Scientific& number, Buffer& out) {
  const auto digit = [&](int i) { return i >= 0 && i < number.count ? number.digits[i] : '0'; };
  const bool plain = number.exponent >= -3 && number.exponent < 7;
  const int units = plain ? number.exponent : 0;  // The place of the digit before the point.
  if (number.negative) out.Append('-');
  for (int i = std::min(units, 0); i <= units; ++i) out.Append(digit(i));
  out.Append('.');
  for (int i = units + 1; i < std::max(number.count, units + 2); ++i) out.Append(digit(i));
  if (plain) return;
  out.Append('E');
  out.AppendInteger(number.exponent);
}

bool SurvivesDouble(const Scientific& number, std::string_view token) {
  using Limits = std::numeric_limits<double>;
  if (number.count <= Limits::digits10 && number.exponent >= Limits::min_exponent10 &&
      number.exponent < Limits::max_exponent10) {
    return true;
  }
  double value = 0;
  return std::from_chars(token.data(), token.data() + token.size(), value).ec == std::errc() &&
         Shortest(value) == number;
}

}  // namespace

void AppendJavaDouble(double value, Buffer& out) { Append(Shortest(value), out); }
void AppendJavaFloat(float value, Buffer& out) { Append(Shortest(value), out); }

void AppendRespelledFraction(std::string_view token, Buffer& out) {
  if (const auto number = ReadScientific(token); number && SurvivesDouble(*number, token)) {
    Append(*number, out);
  } else {
    out.Append(token);
  }
}

bool BigDecimal::Parse(std::string_view text, Buffer& scratch, BigDecimal& decimal) {
  decimal.negative = text.starts_with('-');
  if (decimal.negative) text.remove_prefix(1);
  const size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  scratch.Clear();
  scratch.Append(text.substr(0, point));
  scratch.Append(fraction);
  const std::string_view digits = scratch.view();
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    return false;
  }
  decimal.digits = digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
  decimal.scale = static_cast<int>(fraction.size());
  return true;
}

void BigDecimal::StripTrailingZeros(int down_to_scale) {
  if (digits == "0") scale = std::min(scale, 0);
  for (; scale > down_to_scale && digits.size() > 1 && digits.back() == '0'; --scale) {
    digits.remove_suffix(1);
  }
}

void BigDecimal::AppendText(Buffer& out) const {
  const int exponent = static_cast<int>(digits.size()) - 1 - scale;
  const bool plain = scale >= 0 && exponent >= -6;
  if (negative) out.Append('-');
  if (plain && exponent < 0) {
    out.Append(std::string_view("0.00000").substr(0, 1 - exponent));
    out.Append(digits);
    return;
  }
  const size_t whole = plain ? exponent + 1 : 1;
  out.Append(digits.substr(0, whole));
  if (whole < digits.size()) out.Append('.');
  out.Append(digits.substr(whole));
  if (plain) return;
  out.Append(exponent < 0 ? "E" : "E+");
  out.AppendInteger(exponent);
}

void BigDecimal::AppendUnscaledBytes(Buffer& out) const {
  constexpr size_t kDigitsPerStep = 9;
  absl::InlinedVector<uint32_t, 8> words;  // Least significant first.
  for (size_t at = 0; at < digits.size(); at += kDigitsPerStep) {
    uint64_t factor = 1;
    uint64_t carry = 0;
    for (const char digit : digits.substr(at, kDigitsPerStep)) {
      factor *= 10;
      carry = (carry * 10) + static_cast<uint64_t>(digit - '0');
    }
    for (uint32_t& word : words) {
      carry += word * factor;
      word = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    if (carry != 0) words.push_back(static_cast<uint32_t>(carry));
  }
  words.push_back(0);  // Room for the sign.
  if (negative) {
    bool carry = true;
    for (uint32_t& word : words) {
      word = ~word + (carry ? 1 : 0);
      carry = carry && word == 0;
    }
  }
  const auto byte = [&](size_t i) { return static_cast<int8_t>(words[i / 4] >> (8 * (i % 4))); };
  size_t count = words.size() * 4;
  while (count > 1 && byte(count - 1) == (byte(count - 2) < 0 ? -1 : 0)) --count;
  while (count > 0) out.Append(static_cast<char>(byte(--count)));
}

}  // namespace walpost::format
