#pragma once

#include "absl/time/time.h"
#include "format/buffer.h"

// Finite times in ISO 8601 and UTC, without a zone. absl::FormatTime would allocate.
namespace walpost::format {

// For `digits`: as many digits of the fraction as it takes.
inline constexpr int kShortestFraction = -1;

void AppendIsoDate(absl::Time time, Buffer& out);
void AppendIsoClock(absl::Time time, int digits, Buffer& out);
void AppendIsoTimestamp(absl::Time time, int digits, Buffer& out);

// The point and what follows it, if anything does.
void AppendFraction(int64_t microseconds, int digits, Buffer& out);

}  // namespace walpost::format
