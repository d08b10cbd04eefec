#include "outbox/encryption.h"

#include <utility>

#include "base/status.h"

namespace walpost::outbox {

absl::StatusOr<Encryptor> Encryptor::Create(std::shared_ptr<format::KeyFile> keys,
                                            const std::vector<std::string>& fields) {
  Encryptor encryptor(std::move(keys));
  const auto announce = [&](std::string_view path) {
    encryptor.header_values_.push_back(std::string(kEncryptedVersion).append(path));
  };
  if (fields.empty()) {
    announce(kWholePayload);
    return encryptor;
  }
  absl::StatusOr<format::JsonPathEditor> editor = format::JsonPathEditor::Create(fields);
  if (!editor.ok()) return WithContext(editor.status(), "encryption.fields");
  encryptor.editor_ = *std::move(editor);
  for (const std::string& field : fields) announce(field);
  return encryptor;
}

absl::StatusOr<std::string_view> Encryptor::Seal(std::string_view value) {
  if (editor_) {
    return editor_->Edit(value, [&](std::string_view field, format::Buffer& out) {
      out.Append('"');
      absl::Status status = jwe_.Append(field, out);
      out.Append('"');
      return status;
    });
  }
  out_.Clear();
  RETURN_IF_ERROR(jwe_.Append(value, out_));
  return out_.view();
}

absl::Status Encryptor::Encrypt(Record& record) {
  const Bytes plaintext = std::exchange(record.value, std::nullopt);
  if (!plaintext) return absl::OkStatus();
  const absl::StatusOr<std::string_view> sealed = Seal(*plaintext);
  if (!sealed.ok()) return WithContext(sealed.status(), "cannot encrypt the event");
  record.value = *sealed;
  for (const std::string& value : header_values_) {
    record.headers.push_back({kEncryptedHeader, value});
  }
  return absl::OkStatus();
}

}  // namespace walpost::outbox
