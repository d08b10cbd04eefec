#include "inbox/entry.h"

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "base/text.h"
#include "format/json_text.h"
#include "outbox/encryption.h"

namespace walpost::inbox {
namespace {

// With the topic, they must fit in an index entry.
constexpr size_t kLongestIdentity = 2000;

bool IsText(std::string_view bytes) { return bytes.find('\0') == bytes.npos && IsUtf8(bytes); }

std::string Hex(std::string_view bytes) { return "\\x" + absl::BytesToHexString(ToAbsl(bytes)); }

std::string TextOrHex(std::string_view bytes) {
  return IsText(bytes) ? std::string(bytes) : Hex(bytes);
}

Bytes LastHeader(const outbox::Record& record, std::string_view name) {
  Bytes value;
  for (const outbox::Header& header : record.headers) {
    if (header.name == name) value = header.value;
  }
  return value;
}

std::string HeadersJson(const outbox::Record& record) {
  format::Buffer json;
  json.Append("{");
  for (const outbox::Header& header : record.headers) {
    if (json.view().size() > 1) json.Append(",");
    format::AppendJsonString(TextOrHex(header.name), json);
    json.Append(header.value ? ":" : ":null");
    if (header.value) format::AppendJsonString(TextOrHex(*header.value), json);
  }
  json.Append("}");
  return std::string(json.view());
}

}  // namespace

Identity IdentityOf(const outbox::Record& record) {
  const Bytes cloud_id = LastHeader(record, "ce_id");
  return {TextOrHex(LastHeader(record, "ce_source").value_or("")),
          TextOrHex(cloud_id ? *cloud_id : LastHeader(record, "id").value_or(""))};
}

absl::StatusOr<Entry> ToEntry(const outbox::Record& record, int64_t offset,
                              outbox::PayloadReader& reader, bool has_keys) {
  Identity identity = IdentityOf(record);
  Entry entry{.topic = std::string(record.topic),
              .source = std::move(identity.source),
              .id = std::move(identity.id),
              .headers = HeadersJson(record),
              .partition = record.partition.value_or(0),
              .offset = offset};
  if (entry.id.empty()) {
    return Undeliverable("it has no id").Detail("The id is the header ce_id, or else id.");
  }
  if (entry.id.size() + entry.source.size() > kLongestIdentity)
    return Undeliverable("its id and source are longer than %d bytes", kLongestIdentity);
  if (!has_keys && LastHeader(record, outbox::kEncryptedHeader))
    return Undeliverable("it is encrypted").Hint("Set encryption.key_file.");
  ASSIGN_OR_RETURN(const Bytes payload, reader.Read(record));
  if (record.key) entry.key = TextOrHex(*record.key);
  if (payload && IsText(*payload)) {
    entry.payload = *payload;
  } else if (payload) {
    entry.payload_bytes = Hex(*payload);
  }
  return entry;
}

}  // namespace walpost::inbox
