#include "outbox/table_name.h"

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::outbox {
namespace {

struct Part {
  std::string text;
  bool quoted = false;
};

// Takes one name, and the blanks around it, off the front of `rest`.
std::optional<Part> TakePart(absl::string_view& rest) {
  rest = absl::StripLeadingAsciiWhitespace(rest);
  Part part;
  part.quoted = absl::ConsumePrefix(&rest, "\"");
  if (!part.quoted) {
    const absl::string_view word = rest.substr(0, rest.find_first_of(".\""));
    part.text = std::string(absl::StripTrailingAsciiWhitespace(word));
    rest.remove_prefix(word.size());
  }
  while (part.quoted) {
    const size_t quote = rest.find('"');
    if (quote == absl::string_view::npos) return std::nullopt;
    part.text.append(rest.data(), quote);
    rest.remove_prefix(quote + 1);
    if (!absl::ConsumePrefix(&rest, "\"")) break;
    part.text += '"';
  }
  rest = absl::StripLeadingAsciiWhitespace(rest);
  if (part.text.empty()) return std::nullopt;
  return part;
}

bool SameName(const std::string& typed, bool quoted, std::string_view actual) {
  return quoted ? typed == actual : absl::EqualsIgnoreCase(typed, ToAbsl(actual));
}

}  // namespace

bool TableName::Matches(std::string_view actual_schema, std::string_view actual_name) const {
  return SameName(schema, schema_quoted, actual_schema) && SameName(name, name_quoted, actual_name);
}

absl::StatusOr<TableName> ParseTableName(std::string_view text) {
  absl::string_view rest = ToAbsl(text);
  std::optional<Part> schema = Part{"public"};
  std::optional<Part> name = TakePart(rest);
  if (absl::ConsumePrefix(&rest, ".")) schema = std::exchange(name, TakePart(rest));
  if (!schema || !name || !rest.empty()) {
    return ConfigError("%s is not a table name", Quoted(text))
        .Hint("Write table or schema.table, with double quotes around a part that holds a dot.");
  }
  return TableName{schema->text, name->text, schema->quoted, name->quoted};
}

}  // namespace walpost::outbox
