#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace walpost {

// Runs the user's shell command for a credential and returns what it prints, less the final line
// break. Errors name the configuration `key`, never the command or its output.
absl::StatusOr<std::string> RunSecretCommand(std::string_view key, const std::string& command);

}  // namespace walpost
