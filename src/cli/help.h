#pragma once

#include <string>

#include "cli/command.h"

namespace walpost::cli {

// For a command or a group, or for walpost itself if null.
std::string HelpText(const Command* command);
std::string VersionText();

}  // namespace walpost::cli
