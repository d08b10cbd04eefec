#include "debezium/import/jaas.h"

#include <algorithm>

namespace walpost::debezium {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

void SkipBlanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

// A bare word or a quoted string.
std::optional<std::string> TakeToken(std::string_view& text) {
  SkipBlanks(text);
  if (!text.starts_with('"') && !text.starts_with('\'')) {
    const std::string word(text.substr(0, text.find_first_of(" \t\r\n=;")));
    text.remove_prefix(word.size());
    return word.empty() ? std::nullopt : std::optional(word);
  }
  std::string value;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text.front()) {
      text.remove_prefix(at + 1);
      return value;
    }
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    value += text[at];
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::map<std::string, std::string>> ParseJaas(std::string_view text) {
  const std::optional<std::string> login_module = TakeToken(text);
  const std::optional<std::string> control_flag = TakeToken(text);
  if (!login_module || !control_flag) return std::nullopt;
  std::map<std::string, std::string> options;
  for (SkipBlanks(text); !text.empty() && !text.starts_with(';'); SkipBlanks(text)) {
    const std::optional<std::string> name = TakeToken(text);
    SkipBlanks(text);
    if (!name || !text.starts_with('=')) return std::nullopt;
    text.remove_prefix(1);
    const std::optional<std::string> value = TakeToken(text);
    if (!value) return std::nullopt;
    options[*name] = *value;
  }
  return options;
}

}  // namespace walpost::debezium
