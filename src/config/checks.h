#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"

namespace walpost {
class Config;
}

namespace walpost::config {

// Ignores an OK status.
using ReportProblem = std::function<void(const std::string& key, const absl::Status&)>;

// Reports each value that has the right type but cannot work, or would break a guarantee.
void CheckValues(const Config& config, const ReportProblem& report);

// The error for a value that breaks `rule`. One that came from a reference may be a secret, so the
// reference is shown instead.
absl::Status BadValue(const Config& config, const std::string& key, const std::string& value,
                      const char* rule);

}  // namespace walpost::config
