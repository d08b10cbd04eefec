#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "base/bytes.h"

namespace walpost::outbox {

// The same in every process and every release, since it is stored.
uint64_t StableHash(std::string_view bytes, uint64_t seed = 0);

// What tells one event from all others, without its payload. It is made of the row's own text, so
// the stream and a table scan agree on it whatever the record's format.
struct Receipt {
  static constexpr int64_t kUnknownTime = std::numeric_limits<int64_t>::min();

  // `table` is the StableHash of the outbox's name. A row without an id goes by its contents.
  static Receipt Of(uint64_t table, std::string_view id, Bytes key, Bytes payload, Bytes created);
  // For a row whose key and payload were not read.
  static Receipt OfId(uint64_t table, std::string_view id, Bytes created);

  // 24 bits of `created_us`; zero if that is unknown.
  uint32_t CreatedDigest() const;

  uint64_t identity = 0;              // Zero for what is no event, such as an update.
  int64_t created_us = kUnknownTime;  // A time without a zone counts as UTC.
  uint32_t content = 0;               // 24 bits of the key and payload; zero if they are unknown.
};

// A receipt as it is stored.
struct Digest {
  static Digest Of(const Receipt& receipt) {
    return {receipt.identity, receipt.content, receipt.CreatedDigest()};
  }

  uint64_t identity = 0;
  uint32_t content = 0;
  uint32_t created = 0;
};

}  // namespace walpost::outbox
