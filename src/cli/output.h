#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace walpost::cli {

// Writes lines of text, in which nothing else can act on a terminal.
void PrintLines(std::FILE* stream, std::string_view text);

// Marks an error that the command's own output has explained, so that it only sets the exit code.
absl::Status AlreadyShown(absl::Status status);

// Writes the error, detail and hint to standard error.
void PrintError(const absl::Status& status, bool json);

}  // namespace walpost::cli
