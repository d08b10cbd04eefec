#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "outbox/receipt.h"

namespace walpost::outbox {

struct Header {
  std::string_view name;
  Bytes value;
};

// A Kafka record. It only views its bytes, which belong to whoever made it.
struct Record {
  std::string_view id;  // The id column as PostgreSQL prints it; names the event to operators.
  std::string_view topic;
  Bytes key;
  Bytes value;
  std::vector<Header> headers;
  std::optional<int32_t> partition;  // Else the key decides.
  int64_t timestamp_ms = 0;
  bool filtered = false;     // The configuration says that this row is not to be sent.
  std::string_view table;    // Its outbox, as schema.name.
  int64_t committed_ms = 0;  // Zero unless it comes straight from the stream.
  Receipt receipt;

  size_t size() const {
    size_t bytes = key.value_or("").size() + value.value_or("").size();
    for (const Header& header : headers) {
      bytes += header.name.size() + header.value.value_or("").size();
    }
    return bytes;
  }
};

}  // namespace walpost::outbox
