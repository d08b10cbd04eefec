#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// A value may hold ${env:NAME}, ${file:/path} or ${properties:/path:key}. A doubled dollar before
// one of these makes it plain text; any other ${...} is plain text already.
namespace walpost::config {

using Environment = std::map<std::string, std::string, std::less<>>;

// What a reference stands for is never expanded in its turn.
absl::StatusOr<std::string> Expand(std::string_view text, const Environment& environment);

bool HasReference(std::string_view text);
bool IsOneReference(std::string_view text);

// The text that expands to `literal`.
std::string EscapeReferences(std::string_view literal);

}  // namespace walpost::config
