#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Users' text as part of SQL, where a parameter cannot go. Our connections speak UTF-8 with
// standard_conforming_strings on, so doubling the quote is the whole rule, and it is also the only
// one that replication commands know.
namespace walpost::postgres {

std::string Identifier(std::string_view name);
std::string Identifier(std::string_view schema, std::string_view name);
std::string Literal(std::string_view text);

// The text of a bytea, and back.
std::string ToBytea(std::string_view bytes);
std::string FromBytea(std::string_view text);

// The text of an array, to pass as a parameter.
std::string ArrayOf(const std::vector<std::string>& elements);
// Adds to what goes between such an array's braces.
void AppendElement(std::optional<std::string_view> element, std::string& list);

}  // namespace walpost::postgres
