#include "format/iso_time.h"

#include <cstdlib>

#include "absl/time/civil_time.h"

namespace walpost::format {
namespace {

constexpr int64_t kSecondsPerDay = 86'400;

int64_t SecondOfDay(int64_t seconds) {
  return ((seconds % kSecondsPerDay) + kSecondsPerDay) % kSecondsPerDay;
}

void AppendPadded(int64_t value, int width, Buffer& out) {
  char* text = out.Reserve(width);
  for (int i = width - 1; i >= 0; --i, value /= 10) text[i] = static_cast<char>('0' + (value % 10));
  out.Advance(width);
}

}  // namespace

void AppendIsoDate(absl::Time time, Buffer& out) {
  const int64_t seconds = absl::ToUnixSeconds(time);
  const absl::CivilDay day =
      absl::CivilDay(1970, 1, 1) + ((seconds - SecondOfDay(seconds)) / kSecondsPerDay);
  if (day.year() > 9999) {
    out.Append('+');
    out.AppendInteger(day.year());
  } else {
    if (day.year() < 0) out.Append('-');
    AppendPadded(std::abs(day.year()), 4, out);
  }
  out.Append('-');
  AppendPadded(day.month(), 2, out);
  out.Append('-');
  AppendPadded(day.day(), 2, out);
}

void AppendIsoClock(absl::Time time, int digits, Buffer& out) {
  const int64_t seconds = absl::ToUnixSeconds(time);
  const int64_t second = SecondOfDay(seconds);
  AppendPadded(second / 3600, 2, out);
  out.Append(':');
  AppendPadded(second / 60 % 60, 2, out);
  out.Append(':');
  AppendPadded(second % 60, 2, out);
  AppendFraction(absl::ToInt64Microseconds(time - absl::FromUnixSeconds(seconds)), digits, out);
}

void AppendIsoTimestamp(absl::Time time, int digits, Buffer& out) {
  AppendIsoDate(time, out);
  out.Append('T');
  AppendIsoClock(time, digits, out);
}

void AppendFraction(int64_t microseconds, int digits, Buffer& out) {
  int width = 6;
  while (digits == kShortestFraction ? width > 0 && microseconds % 10 == 0 : width > digits) {
    microseconds /= 10;
    --width;
  }
  if (width == 0) return;
  out.Append('.');
  AppendPadded(microseconds, width, out);
}

}  // namespace walpost::format
