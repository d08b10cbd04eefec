#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace walpost {

// Reads 250ms, 90s, 1h30m, 7d, "7 days". A bare number other than 0 is ambiguous, so refused.
std::optional<absl::Duration> ParseDuration(std::string_view text);
// Reads 4096, 64kB, 32MiB, 32Mi, "1.5 GB". kB, MB and GB count in 1024s, as PostgreSQL's do.
std::optional<uint64_t> ParseSize(std::string_view text);

// Rounded for people: "250ms", "4.2s", "3h12m", "1.5 GiB", "1,234,567".
std::string HumanDuration(absl::Duration duration);
std::string HumanSize(uint64_t bytes);
std::string HumanCount(uint64_t count);
// RFC 3339 in UTC, to the millisecond.
std::string HumanTime(absl::Time time);

}  // namespace walpost
