#include "outbox/rules.h"

#include <algorithm>

#include "base/status.h"
#include "format/connect_type.h"
#include "outbox/encryption.h"
#include "walpost/config.pb.h"

namespace walpost::outbox {
namespace {

absl::Status CheckFields(const OutboxConfig& config) {
  const auto lacks_column = [](const OutboxConfig::Field& field) { return field.column().empty(); };
  if (std::ranges::any_of(config.header_fields(), lacks_column) ||
      std::ranges::any_of(config.value_fields(), lacks_column)) {
    return ConfigError("an entry of outbox.header_fields or outbox.value_fields has no column");
  }
  if (config.headers().contains("id")) {
    return ConfigError("outbox.headers cannot set the header id, which is the event's identity")
        .Hint("Set outbox.columns.id to send another column in it.");
  }
  if (!config.value_fields().empty() && !format::IsJsonFormat(config.encoding().value())) {
    return ConfigError(
               "outbox.value_fields (envelope in table.fields.additional.placement) needs a JSON "
               "format in outbox.encoding.value.format (value.converter)")
        .Detail("Debezium sends Java's text for a struct, such as Struct{a=1}, in this case.");
  }
  return absl::OkStatus();
}

absl::Status OpenKeys(const Config& config, Rules& rules) {
  const EncryptionConfig& encryption = config.encryption();
  const OutboxConfig& outbox = config.outbox();
  if (!encryption.fields().empty()) {
    if (encryption.key_file().empty()) {
      return ConfigError("encryption.fields is set, but encryption.key_file is not")
          .Hint("Name a JWK set in encryption.key_file.");
    }
    // In these the paths would find nothing, and the fields would go out in the clear.
    const format::Encoder::Format format = outbox.encoding().value().format();
    if (format == format::Encoder::JSON_WITH_SCHEMA || !outbox.value_fields().empty() ||
        (format == format::Encoder::JSON && !outbox.expand_json())) {
      return ConfigError("encryption.fields needs the record's value to be the JSON payload itself")
          .Detail("Here the payload is quoted, or wrapped in a schema or in value_fields.")
          .Hint("Leave encryption.fields empty to encrypt the whole value.");
    }
  }
  std::vector<std::string> paths;
  for (const std::string& path : encryption.fields()) {
    if (std::ranges::count(paths, path) == 0) paths.push_back(path);
  }
  rules.encrypted_fields =
      std::make_shared<EncryptedFields>(std::move(paths), outbox.columns().payload());
  if (encryption.key_file().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(rules.keys, format::KeyFile::Open(encryption.key_file()));
  return Encryptor::Create(rules.keys, rules.encrypted_fields).status();
}

}  // namespace

absl::StatusOr<Rules> Rules::Create(const Config& config, TopicRules topics) {
  Rules rules;
  rules.config = config.outbox();
  rules.topics = std::move(topics);
  RETURN_IF_ERROR(CheckFields(rules.config));
  ASSIGN_OR_RETURN(rules.scope, Scope::Create(rules.config));
  ASSIGN_OR_RETURN(rules.router, Router::Create(rules.config, rules.topics));
  ASSIGN_OR_RETURN(rules.transforms, Transforms::Create(rules.config));
  RETURN_IF_ERROR(OpenKeys(config, rules));
  return rules;
}

std::string Rules::SourceOf(std::string_view schema, std::string_view table) const {
  const char* dot = config.source_name().empty() ? "" : ".";
  return absl::StrFormat("%s%s%s.%s", config.source_name(), dot, schema, table);
}

}  // namespace walpost::outbox
