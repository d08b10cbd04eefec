#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "outbox/payload_reader.h"

namespace walpost::inbox {

// A row of the inbox, in PostgreSQL's text forms.
struct Entry {
  std::string topic;
  std::string source;
  std::string id;
  std::optional<std::string> key;
  std::string headers;
  std::optional<std::string> payload;
  std::optional<std::string> payload_bytes;
  int partition = 0;
  int64_t offset = 0;
};

// With the topic, what makes an event the same as another.
struct Identity {
  std::string source;
  std::string id;  // Empty if the record has none.

  bool operator==(const Identity&) const = default;
};
Identity IdentityOf(const outbox::Record& record);

// The error is Undeliverable. `has_keys` says whether the reader can decrypt.
absl::StatusOr<Entry> ToEntry(const outbox::Record& record, int64_t offset,
                              outbox::PayloadReader& reader, bool has_keys);

}  // namespace walpost::inbox
