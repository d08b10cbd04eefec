#include "postgres/quote.h"

#include <glog/logging.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "format/pg_text.h"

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

std::string ToBytea(std::string_view bytes) {
  return "\\x" + absl::BytesToHexString(ToAbsl(bytes));
}

std::string FromBytea(std::string_view text) {
  format::Buffer bytes;
  CHECK(format::AppendByteaBytes(text, bytes)) << "the connection sets bytea_output";
  return std::string(bytes.view());
}

std::string ArrayOf(const std::vector<std::string>& elements) {
  std::string list;
  for (const std::string& element : elements) AppendElement(element, list);
  return '{' + list + '}';
}

void AppendElement(std::optional<std::string_view> element, std::string& list) {
  if (!list.empty()) list += ',';
  if (!element) {
    list += "NULL";
    return;
  }
  list += '"';
  for (const char c : *element) {
    if (c == '"' || c == '\\') list += '\\';
    list += c;
  }
  list += '"';
}

}  // namespace walpost::postgres
