#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "format/json_path.h"
#include "format/jwe.h"
#include "outbox/encrypted_fields.h"
#include "outbox/record.h"

namespace walpost::outbox {

// A record has one such header for each path that leads to something encrypted. Its value is the
// format's version and then that path as the payload spells it, or $ for the whole payload.
inline constexpr std::string_view kEncryptedHeader = "walpost.encrypted";
inline constexpr std::string_view kEncryptedVersion = "v1:";

// Encrypts records' values, whole or by field. Used by one thread at a time.
class Encryptor {
 public:
  // With no fields, the whole value is encrypted. The error is a ConfigError.
  static absl::StatusOr<Encryptor> Create(std::shared_ptr<format::KeyFile> keys,
                                          std::shared_ptr<EncryptedFields> fields);

  // A null value stays null. After an error, which is Undeliverable, the value is null.
  absl::Status Encrypt(Record& record);
  bool is_whole() const { return !editor_.has_value(); }

 private:
  explicit Encryptor(std::shared_ptr<format::KeyFile> keys) : jwe_(std::move(keys)) {}
  absl::StatusOr<std::string_view> Seal(std::string_view value);
  void Announce(std::span<const std::string_view> paths, Record& record);

  format::JweEncryptor jwe_;
  std::shared_ptr<EncryptedFields> fields_;
  std::optional<format::JsonPathEditor> editor_;
  std::vector<std::string> header_values_;
  format::Buffer out_;
};

}  // namespace walpost::outbox
