#include "base/text.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace walpost {
namespace {

constexpr size_t kLongestQuoted = 300;

// The length of the printable character that starts `text`, or zero.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const std::string_view character = text.substr(0, std::countl_one(lead));
  if (!IsUtf8(character)) return 0;
  // U+0080 to U+009F are controls too, and some terminals obey them.
  return lead == 0xC2 && static_cast<unsigned char>(character[1]) < 0xA0 ? 0 : character.size();
}

}  // namespace

bool IsUtf8(std::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) absl::StrAppendFormat(&out, "\\x%02x", static_cast<unsigned char>(text[0]));
    out += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return out;
}

std::string Quoted(std::string_view text) {
  return absl::StrFormat("\"%s%s\"", Printable(text.substr(0, kLongestQuoted)),
                         text.size() > kLongestQuoted ? "..." : "");
}

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.:/,=", c);
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return "$'" + Printable(absl::StrReplaceAll(ToAbsl(text), {{"\\", "\\\\"}, {"'", "\\x27"}})) +
         "'";
}

}  // namespace walpost
