#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "outbox/payload_reader.h"

namespace walpost::receipts {

// Marks a record that `replay` sent. Its value is when that run began.
inline constexpr std::string_view kReplayHeader = "walpost.replay";

// Hashes of a record that are the same however, and whenever, its row was sent. They mean nothing
// to another process.
struct Fingerprint {
  uint64_t identity = 0;  // Of the topic and the id header.
  uint32_t content = 0;   // Of the key and the payload.
  uint32_t headers = 0;
  bool has_id = false;
  bool sealed = false;  // Its payload cannot be decrypted, so `content` says nothing.
  bool replayed = false;
};

class Fingerprinter {
 public:
  static absl::StatusOr<Fingerprinter> Create(const Config& config);

  Fingerprint Of(const outbox::Record& record);

 private:
  std::unique_ptr<outbox::PayloadReader> payloads_;
  bool has_keys_ = false;
};

}  // namespace walpost::receipts
