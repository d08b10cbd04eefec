#pragma once

#include <string>
#include <string_view>

#include "absl/strings/string_view.h"

namespace walpost {

// Some builds of abseil have a string_view of their own, which StrCat and StrSplit insist on.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

bool IsUtf8(std::string_view bytes);

// Users' text made safe for a terminal or a log line: control characters and invalid UTF-8
// become \xNN.
std::string Printable(std::string_view text);

// Printable text in double quotes, cut short if it is very long. For names and ids in messages.
std::string Quoted(std::string_view text);

// The text as one word of a command that a user may paste into a shell.
std::string ShellWord(std::string_view text);

}  // namespace walpost
