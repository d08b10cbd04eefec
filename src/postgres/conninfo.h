#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace walpost {
class Config;
class PostgresConfig;
}  // namespace walpost

namespace walpost::postgres {

// libpq's connection options, by keyword.
using Conninfo = std::map<std::string, std::string>;

// What postgres.url says. The error never quotes it, since the offending part may be the password.
absl::StatusOr<Conninfo> ParseUrl(const std::string& url);

// That, over libpq's environment variables and defaults.
absl::StatusOr<Conninfo> EffectiveConninfo(const PostgresConfig& config);

// The configured name, or else <database>.<slot>. Connects to nothing.
absl::StatusOr<std::string> RelayName(const Config& config);

}  // namespace walpost::postgres
