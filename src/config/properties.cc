#include <algorithm>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "config/document.h"

namespace walpost::config {
namespace {

constexpr std::string_view kBlanks = " \t\f";

void SkipBlanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

// Takes one \uXXXX from the front of `text`.
std::optional<uint32_t> TakeCodeUnit(std::string_view& text) {
  uint32_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u") ||
      !std::ranges::all_of(text.substr(2, 4), absl::ascii_isxdigit) ||
      !absl::SimpleHexAtoi(ToAbsl(text.substr(2, 4)), &unit)) {
    return std::nullopt;
  }
  text.remove_prefix(6);
  return unit;
}

// Takes one \uXXXX, or a surrogate pair of them, and gives its UTF-8.
std::optional<std::string> TakeCharacter(std::string_view& text) {
  std::optional<uint32_t> code = TakeCodeUnit(text);
  if (code && (*code & 0xFC00) == 0xD800) {
    const std::optional<uint32_t> low = TakeCodeUnit(text);
    if (!low || (*low & 0xFC00) != 0xDC00) return std::nullopt;
    code = 0x10000 + ((*code & 0x3FF) << 10) + (*low & 0x3FF);
  }
  std::string character;
  if (!code || !absl::CUnescape(absl::StrFormat("\\U%08x", *code), &character)) return std::nullopt;
  return character;
}

// Takes text up to the first of `stops` that is not escaped.
std::optional<std::string> TakeUntil(std::string_view& text, std::string_view stops) {
  std::string out;
  while (!text.empty() && stops.find(text.front()) == std::string_view::npos) {
    if (text.starts_with("\\u")) {
      const std::optional<std::string> character = TakeCharacter(text);
      if (!character) return std::nullopt;
      out += *character;
    } else if (text.front() == '\\' && text.size() > 1) {
      const size_t control = std::string_view("tnrf").find(text[1]);
      out += control == std::string_view::npos ? text[1] : "\t\n\r\f"[control];
      text.remove_prefix(2);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
  return out;
}

bool Continues(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

}  // namespace

absl::StatusOr<Node> ParseProperties(const std::string& text, const std::string& path) {
  const std::vector<std::string> lines = absl::StrSplit(WithUnixLines(text), '\n');
  Node map{.kind = Node::kMap, .line = 1};
  for (size_t next = 0; next < lines.size();) {
    const int number = static_cast<int>(next) + 1;
    std::string joined;
    for (bool more = true; more && next < lines.size();) {
      std::string_view line = lines[next++];
      SkipBlanks(line);
      if (joined.empty() && (line.starts_with('#') || line.starts_with('!'))) break;
      more = Continues(line);
      joined += line.substr(0, line.size() - (more ? 1 : 0));
    }
    if (joined.empty()) continue;

    std::string_view rest = joined;
    const std::optional<std::string> name = TakeUntil(rest, "=: \t\f");
    SkipBlanks(rest);
    if (rest.starts_with('=') || rest.starts_with(':')) rest.remove_prefix(1);
    SkipBlanks(rest);
    const std::optional<std::string> value = TakeUntil(rest, "");
    if (!name || !value) {
      return ConfigError("%s: invalid \\u escape", Place(path, number))
          .Hint("Write four hexadecimal digits after \\u, or double the backslash.");
    }
    map.children.push_back({.kind = Node::kText, .name = *name, .text = *value, .line = number});
  }
  return map;
}

}  // namespace walpost::config
