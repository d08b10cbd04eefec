#include "outbox/payload_reader.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "outbox/encryption.h"
#include "outbox/envelope.h"
#include "walpost/config.pb.h"
#include "walpost/event.pb.h"

namespace walpost::outbox {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

class Reader final : public PayloadReader {
 public:
  absl::Status Open(const EncryptionConfig& config) {
    if (config.key_file().empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(std::shared_ptr<format::KeyFile> keys,
                     format::KeyFile::Open(config.key_file()));
    jwe_ = std::make_unique<format::JweDecryptor>(std::move(keys));
    return absl::OkStatus();
  }

  absl::StatusOr<Bytes> Read(const Record& record) override {
    ASSIGN_OR_RETURN(const Bytes payload, Unwrap(record));
    if (!payload || jwe_ == nullptr) return payload;
    RETURN_IF_ERROR(ReadPaths(record));
    // Other JOSE producers send no header of ours.
    if (paths_.empty() ? format::LooksLikeJwe(*payload) : paths_.front() == format::kRootPath) {
      out_.Clear();
      RETURN_IF_ERROR(OpenWhole(*payload));
      return out_.view();
    }
    if (paths_.empty()) return payload;
    return DecryptFields(*payload);
  }

 private:
  absl::StatusOr<Bytes> Unwrap(const Record& record) {
    const bool wrapped = std::ranges::any_of(record.headers, [](const Header& header) {
      return header.name == kContentTypeHeader && header.value == kEventContentType;
    });
    if (!record.value || !wrapped) return record.value;
    if (!event_.ParseFromArray(record.value->data(), static_cast<int>(record.value->size()))) {
      return Undeliverable("the record's value is not the walpost.Event that its header claims");
    }
    return event_.has_payload() ? Bytes(event_.payload()) : std::nullopt;
  }

  // A payload that is a JSON string became a token in quotes, and kept any blanks around it.
  absl::Status OpenWhole(std::string_view payload) {
    const size_t open = payload.find('"');
    const size_t close = payload.rfind('"');
    const bool quoted = open != close && payload.find_first_not_of(kBlanks) == open &&
                        payload.find_last_not_of(kBlanks) == close;
    if (!quoted) return jwe_->Append(payload, out_);
    out_.Append(payload.substr(0, open));
    RETURN_IF_ERROR(jwe_->Append(payload.substr(open + 1, close - open - 1), out_));
    out_.Append(payload.substr(close + 1));
    return absl::OkStatus();
  }

  absl::Status ReadPaths(const Record& record) {
    paths_.clear();
    for (const Header& header : record.headers) {
      if (header.name != kEncryptedHeader) continue;
      const std::string_view value = header.value.value_or("");
      if (!value.starts_with(kEncryptedVersion)) {
        return Undeliverable("cannot decrypt the record: its header %s names an unknown format",
                             kEncryptedHeader)
            .Hint("Use a walpost at least as new as the one that wrote it.");
      }
      paths_.push_back(value.substr(kEncryptedVersion.size()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Bytes> DecryptFields(std::string_view payload) {
    if (!std::ranges::equal(paths_, editor_paths_)) {
      editor_paths_.assign(paths_.begin(), paths_.end());
      editor_ =
          format::JsonPathEditor::Create(editor_paths_, format::JsonPathEditor::Purpose::kDecrypt);
    }
    if (!editor_.ok()) {
      return Undeliverable("cannot decrypt the record: %s", MessageOf(editor_.status()));
    }
    return editor_->Edit(payload, [&](std::string_view field, format::Buffer& out) {
      return jwe_->Append(field.starts_with('"') ? field.substr(1, field.size() - 2) : "", out);
    });
  }

  Event event_;
  std::unique_ptr<format::JweDecryptor> jwe_;
  std::vector<std::string_view> paths_;
  std::vector<std::string> editor_paths_;
  absl::StatusOr<format::JsonPathEditor> editor_;
  format::Buffer out_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PayloadReader>> PayloadReader::Create(const Config& config) {
  auto reader = std::make_unique<Reader>();
  RETURN_IF_ERROR(reader->Open(config.encryption()));
  return reader;
}

bool IsVolatileHeader(std::string_view name) {
  return name == "__debezium.context.runId" || name == "ce_time" || name.starts_with("walpost.");
}

}  // namespace walpost::outbox
