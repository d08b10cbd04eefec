#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "format/buffer.h"

// JSON strings, spelled as Kafka Connect spells them: upper-case hex, "/" bare, and characters
// above U+FFFF as an escaped surrogate pair.
namespace walpost::format {

// Appends `text` in quotes.
void AppendJsonString(std::string_view text, Buffer& out);

// These take a valid JSON string with its quotes. An unpaired surrogate is decoded as "?".
void AppendRespelledJsonString(std::string_view token, Buffer& out);
void AppendDecodedJsonString(std::string_view token, Buffer& out);

// The first byte that cannot stand for itself in such a string, or `end`.
inline const char* FindSpecialByte(const char* at, const char* end) {
  if constexpr (std::endian::native == std::endian::little) {
    constexpr uint64_t kEach = 0x0101010101010101;
    // Sets the top bit of the first byte under `limit`, and perhaps of later ones.
    const auto under = [](uint64_t word, uint64_t limit) {
      return (word - (kEach * limit)) & ~word;
    };
    for (uint64_t word = 0; end - at >= 8; at += 8) {
      std::memcpy(&word, at, 8);
      const uint64_t hits = (under(word ^ (kEach * '"'), 1) | under(word ^ (kEach * '\\'), 1) |
                             under(word, 0x20) | under(~word, 0x10)) &
                            (kEach * 0x80);
      if (hits != 0) return at + (std::countr_zero(hits) / 8);
    }
  }
  for (; at != end; ++at) {
    const auto byte = static_cast<unsigned char>(*at);
    if (byte == '"' || byte == '\\' || byte < 0x20 || byte >= 0xF0) break;
  }
  return at;
}

}  // namespace walpost::format
