#include "base/status.h"

#include "absl/strings/cord.h"

namespace walpost {
namespace {

std::string Part(const absl::Status& status, const char* part) {
  return std::string(status.GetPayload(part).value_or(absl::Cord()));
}

}  // namespace

Error& Error::Attach(const char* part, const std::string& text) {
  status_.SetPayload(part, absl::Cord(text));
  return *this;
}

int ExitCode(const absl::Status& status) {
  if (status.ok()) return 0;
  if (ConfigError.Is(status) || AccessError.Is(status)) return 2;
  if (ContinuityError.Is(status)) return 3;
  return Undeliverable.Is(status) ? 4 : 1;
}

std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }
std::string DetailOf(const absl::Status& status) { return Part(status, "detail"); }
std::string HintOf(const absl::Status& status) { return Part(status, "hint"); }

std::string OneLine(const absl::Status& status) {
  std::string advice;
  for (const std::string& part : {DetailOf(status), HintOf(status)}) {
    if (!part.empty()) advice += " " + part;
  }
  return advice.empty() ? MessageOf(status) : MessageOf(status) + "." + advice;
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  absl::Status wider(status.code(), absl::StrFormat("%s: %s", context, status.message()));
  status.ForEachPayload(
      [&](absl::string_view part, const absl::Cord& text) { wider.SetPayload(part, text); });
  return wider;
}

}  // namespace walpost
