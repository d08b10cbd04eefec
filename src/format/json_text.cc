#include "format/json_text.h"

#include <charconv>

namespace walpost::format {
namespace {

constexpr std::string_view kShortEscapes = "\"\\bfnrt";
constexpr std::string_view kShortEscaped = "\"\\\b\f\n\r\t";
constexpr uint32_t kHighSurrogate = 0xD800;
constexpr uint32_t kLowSurrogate = 0xDC00;
constexpr uint32_t kFirstAstral = 0x10000;

bool IsSurrogate(uint32_t unit) { return (unit & 0xFFFFF800) == kHighSurrogate; }

void AppendEscape(uint32_t unit, Buffer& out) {
  out.Append('\\');
  const size_t index =
      unit < 0x80 ? kShortEscaped.find(static_cast<char>(unit)) : std::string::npos;
  if (index != std::string::npos) {
    out.Append(kShortEscapes[index]);
    return;
  }
  out.Append('u');
  for (int shift = 12; shift >= 0; shift -= 4) out.Append("0123456789ABCDEF"[(unit >> shift) & 15]);
}

void AppendUtf8(uint32_t code, Buffer& out) {
  if (code < 0x80) {
    out.Append(static_cast<char>(code));
    return;
  }
  const int trailing = 1 + (code >= 0x800 ? 1 : 0) + (code >= kFirstAstral ? 1 : 0);
  out.Append(static_cast<char>((0xFF80U >> trailing) | (code >> (6 * trailing))));
  for (int i = trailing - 1; i >= 0; --i) {
    out.Append(static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F)));
  }
}

// Escapes the special byte at `at`, or the four-byte character that it starts.
const char* AppendSpecial(const char* at, const char* end, Buffer& out) {
  const auto byte = [&](int i) -> uint32_t { return static_cast<unsigned char>(at[i]); };
  if (byte(0) < 0xF0) {
    AppendEscape(byte(0), out);
    return at + 1;
  }
  if (end - at < 4 || (byte(1) & byte(2) & byte(3) & 0x80) == 0) {  // Not UTF-8.
    out.Append(*at);
    return at + 1;
  }
  const uint32_t code =
      ((byte(0) & 7) << 18 | (byte(1) & 63) << 12 | (byte(2) & 63) << 6 | (byte(3) & 63)) -
      kFirstAstral;
  AppendEscape(kHighSurrogate | ((code >> 10) & 0x3FF), out);
  AppendEscape(kLowSurrogate | (code & 0x3FF), out);
  return at + 4;
}

// Reads the escape at `at` as a UTF-16 unit, and steps past it.
uint32_t TakeEscape(const char*& at) {
  const char letter = at[1];
  at += 2;
  if (letter == '/') return '/';
  if (letter != 'u') return static_cast<unsigned char>(kShortEscaped[kShortEscapes.find(letter)]);
  uint32_t unit = 0;
  at = std::from_chars(at, at + 4, unit, 16).ptr;
  return unit;
}

// Copies the bytes before the next special one, and returns its place.
inline const char* AppendPlainRun(const char* at, const char* end, Buffer& out) {
  const char* special = FindSpecialByte(at, end);
  out.AppendPart({at, special}, end);
  return special;
}

}  // namespace

void AppendJsonString(std::string_view text, Buffer& out) {
  const char* end = text.data() + text.size();
  out.Append('"');
  for (const char* at = text.data(); (at = AppendPlainRun(at, end, out)) != end;) {
    if (*at == '"') [[likely]] {
      out.Append("\\\"");
      ++at;
    } else {
      at = AppendSpecial(at, end, out);
    }
  }
  out.Append('"');
}

void AppendRespelledJsonString(std::string_view token, Buffer& out) {
  const char* end = &token.back();
  out.Append('"');
  for (const char* at = token.data() + 1; (at = AppendPlainRun(at, end, out)) != end;) {
    if (*at != '\\') {
      at = AppendSpecial(at, end, out);
    } else if (const uint32_t unit = TakeEscape(at);
               unit < 0x20 || unit == '"' || unit == '\\' || IsSurrogate(unit)) {
      AppendEscape(unit, out);
    } else {
      AppendUtf8(unit, out);
    }
  }
  out.Append('"');
}

void AppendDecodedJsonString(std::string_view token, Buffer& out) {
  const char* end = &token.back();
  for (const char* at = token.data() + 1; (at = AppendPlainRun(at, end, out)) != end;) {
    if (*at != '\\') {
      out.Append(*at++);
      continue;
    }
    uint32_t code = TakeEscape(at);
    if ((code & 0xFC00) == kHighSurrogate && *at == '\\') {
      const char* after = at;
      if (const uint32_t low = TakeEscape(after); (low & 0xFC00) == kLowSurrogate) {
        code = kFirstAstral + ((code & 0x3FF) << 10) + (low & 0x3FF);
        at = after;
      }
    }
    AppendUtf8(IsSurrogate(code) ? '?' : code, out);
  }
}

}  // namespace walpost::format
