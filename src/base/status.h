#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace walpost {

// Builds a Status in PostgreSQL's three parts: what failed, the facts, and what to do next.
//
//   return ConfigError("table %s does not exist", Quoted(name)).Hint("Run walpost init.");
class Error {
 public:
  Error(absl::StatusCode code, const std::string& message) : status_(code, message) {}
  explicit Error(absl::Status status) : status_(std::move(status)) {}

  template <typename... Args>
  Error& Detail(const absl::FormatSpec<Args...>& format, const Args&... args) {
    return Attach("detail", absl::StrFormat(format, args...));
  }
  template <typename... Args>
  Error& Hint(const absl::FormatSpec<Args...>& format, const Args&... args) {
    return Attach("hint", absl::StrFormat(format, args...));
  }

  operator absl::Status() const { return status_; }  // NOLINT(google-explicit-constructor)

 private:
  Error& Attach(const char* part, const std::string& text);

  absl::Status status_;
};

// The kind of an error decides both what the relay does about it and the exit code.
template <absl::StatusCode kCode>
struct ErrorKind {
  template <typename... Args>
  Error operator()(const absl::FormatSpec<Args...>& format, const Args&... args) const {
    return Error(kCode, absl::StrFormat(format, args...));
  }
  bool Is(const absl::Status& status) const { return status.code() == kCode; }
};

// Failed or refused (exit 1).
inline constexpr ErrorKind<absl::StatusCode::kAborted> Failure;
// A server cannot be reached or is not ready; waiting may help (exit 1).
inline constexpr ErrorKind<absl::StatusCode::kUnavailable> Outage;
// Another process holds what we need, such as the slot (exit 1).
inline constexpr ErrorKind<absl::StatusCode::kAlreadyExists> InUse;
// A server refused our credentials or lacks a grant (exit 2). A running relay waits it out.
inline constexpr ErrorKind<absl::StatusCode::kPermissionDenied> AccessError;
// Wrong usage or configuration, or not set up (exit 2).
inline constexpr ErrorKind<absl::StatusCode::kInvalidArgument> ConfigError;
// Events may have been skipped; restarting will not help (exit 3).
inline constexpr ErrorKind<absl::StatusCode::kDataLoss> ContinuityError;
// One event cannot be sent, through its own fault (exit 4).
inline constexpr ErrorKind<absl::StatusCode::kOutOfRange> Undeliverable;

int ExitCode(const absl::Status& status);

std::string MessageOf(const absl::Status& status);
std::string DetailOf(const absl::Status& status);
std::string HintOf(const absl::Status& status);

// The message, detail and hint on one line, for a log.
std::string OneLine(const absl::Status& status);

// `status` with "context: " before its message.
absl::Status WithContext(const absl::Status& status, std::string_view context);

}  // namespace walpost

#define WALPOST_JOIN_INNER(a, b) a##b
#define WALPOST_JOIN(a, b) WALPOST_JOIN_INNER(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define WALPOST_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) [[unlikely]]                             \
    return std::move(result).status();                       \
  target = *std::move(result)
#define WALPOST_RETURN_IF_ERROR(status, expression)                      \
  do {                                                                   \
    if (::absl::Status status = (expression); !status.ok()) [[unlikely]] \
      return status;                                                     \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)
#define RETURN_IF_ERROR(...) \
  WALPOST_RETURN_IF_ERROR(WALPOST_JOIN(status_, __COUNTER__), (__VA_ARGS__))
#define ASSIGN_OR_RETURN(target, ...) \
  WALPOST_ASSIGN_OR_RETURN(WALPOST_JOIN(result_, __COUNTER__), target, (__VA_ARGS__))
