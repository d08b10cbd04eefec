#include "receipts/fingerprint.h"

#include "absl/hash/hash.h"
#include "base/status.h"
#include "outbox/encryption.h"
#include "walpost/config.pb.h"

namespace walpost::receipts {

absl::StatusOr<Fingerprinter> Fingerprinter::Create(const Config& config) {
  Fingerprinter fingerprinter;
  ASSIGN_OR_RETURN(fingerprinter.payloads_, outbox::PayloadReader::Create(config));
  fingerprinter.has_keys_ = !config.encryption().key_file().empty();
  return fingerprinter;
}

Fingerprint Fingerprinter::Of(const outbox::Record& record) {
  Fingerprint print;
  Bytes id;
  bool encrypted = false;
  for (const outbox::Header& header : record.headers) {
    if (header.name == "id" && !id) {
      id = header.value;
    } else if (!outbox::IsVolatileHeader(header.name)) {
      print.headers += static_cast<uint32_t>(absl::HashOf(header.name, header.value));
    }
    print.replayed |= header.name == kReplayHeader;
    encrypted |= header.name == outbox::kEncryptedHeader;
  }
  print.has_id = id.has_value();
  print.identity = absl::HashOf(record.topic, id);
  const absl::StatusOr<Bytes> payload = payloads_->Read(record);
  print.sealed = encrypted && (!has_keys_ || !payload.ok());
  print.content = static_cast<uint32_t>(absl::HashOf(record.key, payload.value_or(record.value)));
  return print;
}

}  // namespace walpost::receipts
