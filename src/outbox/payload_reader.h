#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "outbox/record.h"

namespace walpost {
class Config;
}

namespace walpost::outbox {

// Gets the payload back out of a record: takes it from a protobuf envelope, and decrypts it if
// encryption.key_file is set. Records say themselves which of these they need, so one reader serves
// topics of every kind. Used by one thread at a time.
//
// Two sendings of one event differ in their nonces and positions, but have the same payload here.
class PayloadReader {
 public:
  // The error is a ConfigError.
  static absl::StatusOr<std::unique_ptr<PayloadReader>> Create(const Config& config);
  virtual ~PayloadReader() = default;

  // Looks at the value and headers only. The result views the record or this reader, until the next
  // call. A wrong key or a damaged record is Undeliverable.
  virtual absl::StatusOr<Bytes> Read(const Record& record) = 0;
};

// Whether a header may differ between two sendings of one event.
bool IsVolatileHeader(std::string_view name);

}  // namespace walpost::outbox
