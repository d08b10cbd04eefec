#include "config/document.h"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace walpost::config {

const Node& Node::operator[](std::string_view member) const {
  static const Node kAbsent;
  for (auto child = children.rbegin(); child != children.rend(); ++child) {
    if (child->name == member) return *child;
  }
  return kAbsent;
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) {
    const std::string cause = std::generic_category().message(errno);
    return ConfigError("could not read file %s: %s", Quoted(path), cause);
  }
  text.resize(file.gcount());
  text.shrink_to_fit();
  if (text.size() > kLargestFile) {
    return ConfigError("file %s is larger than %s", Quoted(path), HumanSize(kLargestFile));
  }
  if (text.find('\0') != std::string::npos || !IsUtf8(text)) {
    return ConfigError("file %s is not UTF-8 text", Quoted(path)).Hint("Save it as UTF-8.");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

std::string WithUnixLines(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

std::string Place(const std::string& path, int line) {
  return absl::StrFormat("%s:%d", Printable(path), line);
}

}  // namespace walpost::config
