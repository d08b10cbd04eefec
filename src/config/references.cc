#include "config/references.h"

#include "base/status.h"
#include "base/text.h"
#include "config/document.h"

namespace walpost::config {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Where the next reference starts, escaped or not.
size_t FindReference(std::string_view text, size_t from = 0) {
  for (size_t at = text.find("${", from); at != kNone; at = text.find("${", at + 1)) {
    const std::string_view rest = text.substr(at + 2);
    if (rest.starts_with("env:") || rest.starts_with("file:") || rest.starts_with("properties:")) {
      return at;
    }
  }
  return kNone;
}

bool IsEscaped(std::string_view text, size_t at) { return at > 0 && text[at - 1] == '$'; }

absl::StatusOr<std::string> ReadProperty(const std::string& path, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ASSIGN_OR_RETURN(const Node properties, ParseProperties(text, path));
  if (properties[name].kind == Node::kNull) {
    return ConfigError("file %s has no property %s", Quoted(path), Quoted(name));
  }
  return properties[name].text;
}

absl::StatusOr<std::string> LookUp(std::string_view reference, const Environment& environment) {
  const std::string target(reference.substr(reference.find(':') + 1));
  if (reference.starts_with("env:")) {
    const auto variable = environment.find(target);
    if (variable != environment.end()) return variable->second;
    // What follows a colon would be a shell's default value, and perhaps a secret.
    return ConfigError("environment variable %s is not set",
                       Quoted(target.substr(0, target.find(':'))));
  }
  if (reference.starts_with("properties:")) {
    const size_t colon = target.find(':');
    if (colon == kNone)
      return ConfigError("a properties reference needs a path, a colon and a key");
    return ReadProperty(target.substr(0, colon), target.substr(colon + 1));
  }
  ASSIGN_OR_RETURN(std::string text, ReadFile(target));
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

}  // namespace

absl::StatusOr<std::string> Expand(std::string_view text, const Environment& environment) {
  std::string out;
  for (size_t at = FindReference(text); at != kNone; at = FindReference(text)) {
    out += text.substr(0, at);
    if (IsEscaped(text, at)) {
      text.remove_prefix(at + 1);
      continue;
    }
    const size_t end = text.find('}', at);
    if (end == kNone) return ConfigError("a reference lacks its closing brace");
    ASSIGN_OR_RETURN(const std::string value,
                     LookUp(text.substr(at + 2, end - at - 2), environment));
    out += value;
    if (out.size() > kLargestFile) return ConfigError("references expand to too much text");
    text.remove_prefix(end + 1);
  }
  return out.append(text);
}

bool HasReference(std::string_view text) {
  for (size_t at = FindReference(text); at != kNone; at = FindReference(text, at + 1)) {
    if (!IsEscaped(text, at)) return true;
  }
  return false;
}

bool IsOneReference(std::string_view text) {
  return FindReference(text) == 0 && text.find('}') == text.size() - 1;
}

std::string EscapeReferences(std::string_view literal) {
  std::string out;
  size_t copied = 0;
  for (size_t at = FindReference(literal); at != kNone; at = FindReference(literal, at + 1)) {
    out.append(literal.substr(copied, at - copied)).push_back('$');
    copied = at;
  }
  return out.append(literal.substr(copied));
}

}  // namespace walpost::config
