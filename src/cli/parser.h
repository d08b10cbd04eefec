#pragma once

#include <span>
#include <string>

#include "cli/command.h"

namespace walpost::cli {

struct Invocation {
  const Command* command = nullptr;  // Null if the user asked only for `text`: help or the version.
  std::string text;
  Arguments arguments;
};

// Wrong usage is a ConfigError.
absl::StatusOr<Invocation> ParseCommandLine(std::span<char*> argv);

}  // namespace walpost::cli
