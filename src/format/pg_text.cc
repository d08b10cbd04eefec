#include "format/pg_text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/time/civil_time.h"

namespace walpost::format {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr uint8_t kNotHex = 0xFF;
constexpr std::array<uint8_t, 256> kHexValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNotHex);
  for (uint8_t i = 0; i < 16; ++i) values[static_cast<uint8_t>(kHexDigits[i])] = i;
  return values;
}();

// Reads from the front of a text. Once something is not as expected, done() stays false.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool Take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  void Expect(std::string_view word) { ok_ = Take(word) && ok_; }
  bool AtDigit(size_t ahead = 0) const {
    return rest_.size() > ahead && rest_[ahead] >= '0' && rest_[ahead] <= '9';
  }

  int64_t Number(uint32_t max = UINT32_MAX) {
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    ok_ = ok_ && error == std::errc() && value <= max;
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    return value;
  }

  // What follows the hours of hh[:mm[:ss[.ffffff]]].
  absl::Duration Clock(int64_t hours) {
    int64_t seconds = hours * 3600;
    if (Take(":")) seconds += Number(59) * 60;
    if (Take(":")) seconds += Number(60);
    int64_t micros = 0;
    if (Take(".")) {
      for (int64_t unit = 100'000; AtDigit(); unit /= 10, rest_.remove_prefix(1)) {
        micros += (rest_.front() - '0') * unit;
      }
    }
    return absl::Seconds(seconds) + absl::Microseconds(micros);
  }

  absl::Duration ClockInUtc() {
    const absl::Duration local = Clock(Number(24));
    if (Take("+")) return local - Clock(Number(24));
    if (Take("-")) return local + Clock(Number(24));
    Take("Z");
    return local;
  }

  bool ok() const { return ok_; }
  bool done() const { return ok_ && rest_.empty(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace

bool AppendByteaBytes(std::string_view text, Buffer& out) {
  if (!text.starts_with("\\x") || text.size() % 2 != 0) return false;
  text.remove_prefix(2);
  const size_t count = text.size() / 2;
  char* bytes = out.Reserve(count);
  unsigned seen = 0;
  for (size_t i = 0; i < count; ++i) {
    const unsigned high = kHexValues[static_cast<uint8_t>(text[2 * i])];
    const unsigned low = kHexValues[static_cast<uint8_t>(text[(2 * i) + 1])];
    seen |= high | low;
    bytes[i] = static_cast<char>(high << 4 | low);
  }
  out.Advance(count);
  return seen != kNotHex;
}

void AppendHex(std::string_view bytes, Buffer& out) {
  for (const char byte : bytes) {
    out.Append(kHexDigits[static_cast<uint8_t>(byte) >> 4]);
    out.Append(kHexDigits[static_cast<uint8_t>(byte) & 15]);
  }
}

std::optional<absl::Time> ParseTimestamp(std::string_view text) {
  if (text == "infinity") return absl::InfiniteFuture();
  if (text == "-infinity") return absl::InfinitePast();
  Scanner in(text);
  int64_t year = in.Number();
  in.Expect("-");
  const int64_t month = in.Number(12);
  in.Expect("-");
  const int64_t day = in.Number(31);
  absl::Duration time;
  if (in.AtDigit(1) && (in.Take(" ") || in.Take("T"))) time = in.ClockInUtc();
  if (in.Take(" BC")) year = 1 - year;
  if (!in.done()) return std::nullopt;
  const int64_t days = absl::CivilDay(year, month, day) - absl::CivilDay(1970, 1, 1);
  return absl::FromUnixSeconds(days * 86'400) + time;
}

std::optional<absl::Duration> ParseTimeOfDay(std::string_view text) {
  Scanner in(text);
  const absl::Duration time = in.ClockInUtc();
  if (!in.done()) return std::nullopt;
  return time;
}

std::optional<Interval> ParseInterval(std::string_view text) {
  Scanner in(text);
  Interval interval;
  do {
    const int64_t sign = !in.Take("+") && in.Take("-") ? -1 : 1;
    const int64_t count = in.Number();
    if (in.Take(" year")) {
      interval.months += sign * count * 12;
    } else if (in.Take(" mon")) {
      interval.months += sign * count;
    } else if (in.Take(" day")) {
      interval.days += sign * count;
    } else {
      interval.time = sign * in.Clock(count);
    }
    in.Take("s");
  } while (in.ok() && in.Take(" "));
  if (!in.done()) return std::nullopt;
  return interval;
}

bool ForEachArrayElement(std::string_view text, Buffer& scratch,
                         absl::FunctionRef<bool(Bytes element)> visit) {
  // Bounds come first, as in [0:1]={a,b}, if they do not start at 1.
  if (text.starts_with('[')) text.remove_prefix(std::min(text.find('{'), text.size()));
  if (!text.starts_with('{') || !text.ends_with('}') || text.starts_with("{{")) return false;
  const size_t end = text.size() - 1;
  for (size_t at = 1; at < end; ++at) {
    Bytes element;
    if (text[at] == '"') {
      scratch.Clear();
      for (++at; at < end && text[at] != '"'; ++at) {
        if (text[at] == '\\') ++at;
        scratch.Append(text[at]);
      }
      ++at;
      element = scratch.view();
    } else {
      const std::string_view word = text.substr(at, std::min(text.find(',', at), end) - at);
      at += word.size();
      if (word != "NULL") element = word;
    }
    if (!visit(element)) return false;
  }
  return true;
}

}  // namespace walpost::format
