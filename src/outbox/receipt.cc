#include "outbox/receipt.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "format/pg_text.h"

namespace walpost::outbox {
namespace {

uint32_t Shorten(uint64_t hash) { return std::max<uint32_t>(hash >> 40, 1); }

uint64_t Chain(Bytes bytes, uint64_t seed) { return bytes ? StableHash(*bytes, seed) : seed + 1; }

}  // namespace

uint64_t StableHash(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Receipt Receipt::OfId(uint64_t table, std::string_view id, Bytes created) {
  Receipt receipt{.identity = std::max<uint64_t>(StableHash(id, table), 1)};
  if (const auto time = created ? format::ParseTimestamp(*created) : std::nullopt)
    receipt.created_us = absl::ToUnixMicros(*time);
  return receipt;
}

Receipt Receipt::Of(uint64_t table, std::string_view id, Bytes key, Bytes payload, Bytes created) {
  const uint64_t content = Chain(key, Chain(payload, 0));
  Receipt receipt = OfId(id.empty() ? table + content : table, id, created);
  receipt.content = Shorten(content);
  return receipt;
}

uint32_t Receipt::CreatedDigest() const {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return created_us == kUnknownTime ? 0 : Shorten(static_cast<uint64_t>(created_us) * kGoldenRatio);
}

}  // namespace walpost::outbox
