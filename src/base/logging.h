#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace walpost {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

// Sends glog's lines to standard error, one printable line each, as text or JSON. A line that
// repeats within a minute is counted instead of written. VLOG(1) is the debug level.
void StartLogging(LogLevel level, bool json);

// From now on these strings are masked wherever they appear, as a last defence against a library
// that quotes one. Safe to call from any thread.
void MaskSecrets(const std::vector<std::string>& secrets);
std::string WithoutSecrets(std::string text);

// Writes to standard error, but gives up if nobody reads it, which must hold up neither delivery
// nor a stop. Gives whether the text went out.
bool WriteToStderr(std::string_view text);

}  // namespace walpost
