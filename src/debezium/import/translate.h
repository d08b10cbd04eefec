#pragma once

#include "config/extensions.h"

namespace walpost::debezium {

// Reads a deployment's files. In their translation, every option is honoured by a setting, named in
// a warning, or refused.
absl::StatusOr<config::Translator> ReadDeployment(std::span<const std::string> paths,
                                                  const config::Environment& environment);

}  // namespace walpost::debezium
