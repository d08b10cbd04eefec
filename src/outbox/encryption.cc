#include "outbox/encryption.h"

#include <utility>

#include "base/status.h"

namespace walpost::outbox {

absl::StatusOr<Encryptor> Encryptor::Create(std::shared_ptr<format::KeyFile> keys,
                                            std::shared_ptr<EncryptedFields> fields) {
  Encryptor encryptor(std::move(keys));
  if (fields->paths().empty()) return encryptor;
  absl::StatusOr<format::JsonPathEditor> editor = format::JsonPathEditor::Create(
      fields->paths(), format::JsonPathEditor::Purpose::kEncrypt, fields->payload_column());
  if (!editor.ok()) return WithContext(editor.status(), "encryption.fields");
  encryptor.editor_ = *std::move(editor);
  encryptor.fields_ = std::move(fields);
  return encryptor;
}

void Encryptor::Announce(std::span<const std::string_view> paths, Record& record) {
  if (header_values_.size() < paths.size()) header_values_.resize(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) {
    header_values_[i].assign(kEncryptedVersion).append(paths[i]);
    record.headers.push_back({kEncryptedHeader, header_values_[i]});
  }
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
  if (is_whole()) {
    Announce({&format::kRootPath, 1}, record);
    return absl::OkStatus();
  }
  Announce(editor_->exact_paths(), record);
  for (size_t path = 0; path < fields_->paths().size(); ++path) {
    if (editor_->matched(path)) fields_->CountMatch(path);
  }
  return absl::OkStatus();
}

}  // namespace walpost::outbox
