#include "config/url_passwords.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "config/references.h"
#include "config/secrets.h"

namespace walpost::config {
namespace {

constexpr size_t kNone = std::string::npos;
constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyz_";

// The password is [value, end). Without [start, after), the rest is still well formed.
struct Span {
  size_t start, value, end, after;
};

// The URL in lower case, with references blotted out so that their colons mislead nobody.
std::string Outline(const std::string& url) {
  std::string text = absl::AsciiStrToLower(url);
  for (size_t at = text.find("${"); at != kNone; at = text.find("${", at + 1)) {
    const size_t end = text.find_first_of("${}", at + 2);
    if (end != kNone && IsOneReference(url.substr(at, end - at + 1))) {
      text.replace(at, end - at + 1, end - at + 1, '0');
    }
  }
  return text;
}

// Where the value starts, if "name=" stands at `at`.
std::optional<size_t> ValueAfterName(const std::string& text, size_t at) {
  const size_t name_end = text.find_first_not_of(kWordLetters, at);
  if (name_end == at) return std::nullopt;
  const size_t equals = text.find_first_not_of(kBlanks, name_end);
  if (equals == kNone || text[equals] != '=') return std::nullopt;
  return equals + 1;
}

// The first of `separators` that a "name=" follows, or the end.
size_t NextParameter(const std::string& text, size_t from, std::string_view separators) {
  size_t at = text.find_first_of(separators, from);
  while (at != kNone && !ValueAfterName(text, at + 1)) at = text.find_first_of(separators, at + 1);
  return std::min(at, text.size());
}

bool PortsAreNumbers(const std::string& hosts) {
  const std::vector<std::string> list = absl::StrSplit(hosts, ',');
  return std::ranges::all_of(list, [](const std::string& host) {
    const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
    return colon == kNone || host.find_first_not_of("0123456789", colon + 1) == kNone;
  });
}

// The password of user:password@host.
std::optional<Span> FindInAuthority(const std::string& text, size_t start) {
  const size_t colon = text.find(':', start);
  const size_t query = NextParameter(text, start, "?");
  if (colon >= query) return std::nullopt;
  size_t end = text.rfind('@', query);
  if (end == kNone || end < colon) {
    const size_t host = end == kNone || end < start ? start : end + 1;
    const size_t path = std::min(text.find('/', host), query);
    if (PortsAreNumbers(text.substr(host, path - host))) return std::nullopt;
    end = text.rfind('@');
    if (end == kNone || end < colon) end = query;
  }
  return Span{colon, colon + 1, end, end};
}

size_t EndOfQuoted(const std::string& text, size_t quote) {
  size_t at = quote + 1;
  while (at < text.size() && text[at] != text[quote]) at += text[at] == '\\' ? 2 : 1;
  return std::min(at, text.size());
}

bool IsSecretName(std::string_view name) {
  return name.find("pass") != kNone ? name.find("passfile") == kNone
                                    : name.find("pwd") != kNone || name.find("secret") != kNone ||
                                          name.starts_with("scram_");
}

// The values of password=..., sslpassword=... and their like.
void FindInParameters(const std::string& text, bool is_url, std::vector<Span>& spans) {
  size_t at = spans.empty() ? 0 : spans.back().after;
  while ((at = text.find_first_of(kWordLetters, at)) != kNone) {
    const size_t name = at;
    at = text.find_first_not_of(kWordLetters, name);
    const std::optional<size_t> after_equals = ValueAfterName(text, name);
    if (!after_equals || !IsSecretName(std::string_view(text).substr(name, at - name))) continue;
    const size_t value = std::min(text.find_first_not_of(kBlanks, *after_equals), text.size());
    const bool quoted = !is_url && (text[value] == '\'' || text[value] == '"');
    const size_t end =
        NextParameter(text, quoted ? EndOfQuoted(text, value) : value, is_url ? "&" : kBlanks);
    const bool last = end == text.size();
    spans.push_back({last && name > 0 ? name - 1 : name, value, end, last ? end : end + 1});
    at = end;
  }
}

std::vector<Span> FindPasswords(const std::string& url) {
  const std::string text = Outline(url);
  const size_t scheme = text.find("://");
  const bool is_url = text.find(':') < text.find('=');
  std::vector<Span> spans;
  if (is_url || scheme != kNone) {
    const size_t start = scheme == kNone ? 0 : scheme + 3;
    // In conninfo, "://" may also be part of a password, which is then found by its name.
    if (!is_url) FindInParameters(text, is_url, spans);
    if (const auto span = FindInAuthority(text, start); span && (is_url || spans.empty())) {
      spans.push_back(*span);
    }
    if (!is_url) return spans;
  }
  FindInParameters(text, is_url, spans);
  return spans;
}

std::string Unquoted(const std::string& text) {
  if (text.size() < 2 || text.front() != '\'' || text.back() != '\'') return text;
  return absl::StrReplaceAll(text.substr(1, text.size() - 2), {{"\\\\", "\\"}, {"\\'", "'"}});
}

std::string PercentDecoded(const std::string& text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool escape = text[at] == '%' && at + 2 < text.size() &&
                        absl::ascii_isxdigit(text[at + 1]) && absl::ascii_isxdigit(text[at + 2]);
    out += escape ? static_cast<char>(std::stoi(text.substr(at + 1, 2), nullptr, 16)) : text[at];
    if (escape) at += 2;
  }
  return out;
}

std::string Rewrite(const std::string& url, bool remove) {
  std::string out;
  size_t copied = 0;
  for (const Span& span : FindPasswords(url)) {
    if (IsOneReference(Unquoted(url.substr(span.value, span.end - span.value)))) continue;
    out += url.substr(copied, std::max(remove ? span.start : span.value, copied) - copied);
    if (!remove) out += kMask;
    copied = remove ? span.after : span.end;
  }
  if (remove && copied == url.size()) out.erase(out.find_last_not_of("?& ") + 1);
  return out + url.substr(copied);
}

}  // namespace

std::vector<std::string> PasswordsIn(const std::string& url) {
  std::vector<std::string> passwords;
  for (const Span& span : FindPasswords(url)) {
    const std::string written = url.substr(span.value, span.end - span.value);
    passwords.insert(passwords.end(), {written, Unquoted(written), PercentDecoded(written)});
  }
  return passwords;
}

std::string MaskPasswords(const std::string& url) { return Rewrite(url, /*remove=*/false); }
std::string RemovePasswords(const std::string& url) { return Rewrite(url, /*remove=*/true); }

}  // namespace walpost::config
