#include "base/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace walpost {
namespace {

struct Unit {
  const char* names;
  double factor;
};

constexpr std::array kSeconds = {Unit{"ms msec millisecond milliseconds", 1e-3},
                                 Unit{"s sec secs second seconds", 1},
                                 Unit{"m min mins minute minutes", 60},
                                 Unit{"h hr hrs hour hours", 3600},
                                 Unit{"d day days", 86400},
                                 Unit{"w week weeks", 7 * 86400}};
constexpr std::array kBytes = {Unit{" b byte bytes", 1}, Unit{"k kb ki kib", 0x1p10},
                               Unit{"m mb mi mib", 0x1p20}, Unit{"g gb gi gib", 0x1p30},
                               Unit{"t tb ti tib", 0x1p40}};

// The sum of terms such as "1h" and "30 min".
std::optional<double> ParseTerms(std::string_view text, std::span<const Unit> units) {
  std::string compact = absl::AsciiStrToLower(std::string(text));
  std::erase_if(compact, absl::ascii_isspace);
  if (compact.empty()) return std::nullopt;
  if (compact == "0") return 0;
  double sum = 0;
  const char* const end = compact.data() + compact.size();
  for (const char* at = compact.data(); at != end;) {
    double number = 0;
    const auto parsed = std::from_chars(at, end, number, std::chars_format::fixed);
    if (parsed.ec != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
    at = std::find_if_not(parsed.ptr, end, absl::ascii_isalpha);
    const std::string name(parsed.ptr, at);
    const auto unit = std::ranges::find_if(units, [&](const Unit& candidate) {
      const auto names = absl::StrSplit(candidate.names, ' ');
      return std::find(names.begin(), names.end(), name) != names.end();
    });
    if (unit == units.end()) return std::nullopt;
    sum += number * unit->factor;
  }
  return sum;
}

}  // namespace

std::optional<absl::Duration> ParseDuration(std::string_view text) {
  const std::optional<double> seconds = ParseTerms(text, kSeconds);
  if (!seconds || *seconds > 1e10) return std::nullopt;
  return absl::Microseconds(std::llround(*seconds * 1e6));
}

std::optional<uint64_t> ParseSize(std::string_view text) {
  const std::optional<double> bytes = ParseTerms(text, kBytes);
  if (!bytes || *bytes > 0x1p60) return std::nullopt;
  return static_cast<uint64_t>(*bytes);
}

std::string HumanDuration(absl::Duration duration) {
  const int64_t seconds = absl::ToInt64Seconds(duration);
  if (seconds < 1) return absl::StrFormat("%dms", absl::ToInt64Milliseconds(duration));
  if (seconds < 10) return absl::StrFormat("%.2gs", absl::ToDoubleSeconds(duration));
  if (seconds < 60) return absl::StrFormat("%ds", seconds);
  const auto two = [](int64_t large, char large_unit, int64_t small, char small_unit) {
    return small == 0 ? absl::StrFormat("%d%c", large, large_unit)
                      : absl::StrFormat("%d%c%d%c", large, large_unit, small, small_unit);
  };
  if (seconds < 3600) return two(seconds / 60, 'm', seconds % 60, 's');
  if (seconds < 86400) return two(seconds / 3600, 'h', seconds / 60 % 60, 'm');
  return two(seconds / 86400, 'd', seconds / 3600 % 24, 'h');
}

std::string HumanSize(uint64_t bytes) {
  if (bytes < 1024) return absl::StrFormat("%d B", bytes);
  auto scaled = static_cast<double>(bytes);
  const char* name = "";
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (scaled < 1024) break;
    scaled /= 1024;
    name = larger;
  }
  return absl::StrFormat("%.1f %s", scaled, name);
}

std::string HumanCount(uint64_t count) {
  return count < 1000 ? std::to_string(count)
                      : absl::StrFormat("%s,%03d", HumanCount(count / 1000), count % 1000);
}

std::string HumanTime(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

}  // namespace walpost
