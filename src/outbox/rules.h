#pragma once

#include <memory>
#include <string>

#include "format/key_file.h"
#include "outbox/encrypted_fields.h"
#include "outbox/router.h"
#include "outbox/scope.h"
#include "outbox/transforms.h"
#include "walpost/outbox_config.pb.h"

namespace walpost {
class Config;
}

namespace walpost::outbox {

// The configuration, checked and compiled as far as it can be without a table.
struct Rules {
  // The error is a ConfigError.
  static absl::StatusOr<Rules> Create(const Config& config, TopicRules topics);

  // What Debezium calls a table.
  std::string SourceOf(std::string_view schema, std::string_view table) const;

  OutboxConfig config;
  TopicRules topics;
  Scope scope;
  Router router;
  Transforms transforms;
  std::shared_ptr<format::KeyFile> keys;  // Null unless values are encrypted.
  std::shared_ptr<EncryptedFields> encrypted_fields;
};

}  // namespace walpost::outbox
