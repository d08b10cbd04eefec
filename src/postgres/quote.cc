#include "postgres/quote.h"

#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace walpost::postgres {

std::string Identifier(std::string_view name) {
  return '"' + absl::StrReplaceAll(ToAbsl(name), {{"\"", "\"\""}}) + '"';
}

std::string Identifier(std::string_view schema, std::string_view name) {
  return Identifier(schema) + '.' + Identifier(name);
}

std::string Literal(std::string_view text) {
  return '\'' + absl::StrReplaceAll(ToAbsl(text), {{"'", "''"}}) + '\'';
}

std::string ArrayOf(const std::vector<std::string>& elements) {
  std::string array = "{";
  for (const std::string& element : elements) {
    if (array.size() > 1) array += ',';
    array += '"' + absl::StrReplaceAll(element, {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
  }
  return array + '}';
}

}  // namespace walpost::postgres
