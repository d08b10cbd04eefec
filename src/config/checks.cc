#include "config/checks.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/text.h"
#include "config/control.h"
#include "config/schema.h"
#include "walpost/config.pb.h"

namespace walpost::config {
namespace {

constexpr size_t kLongestIdentifier = 63;

bool IsSlotName(const std::string& name) {
  return !name.empty() && name.size() <= kLongestIdentifier &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_';
         });
}

void CheckMarking(const Config& config, const ReportProblem& report) {
  const auto refuse = [&](bool given, const char* key, const char* why) {
    if (!given || config.source() != Config::POLL) return;
    report(key, ConfigError("this %s does not work with source: poll", key)
                    .Detail("%s", why)
                    .Hint("Remove it, or use source: wal."));
  };
  refuse(config.delivery().guarantee() == DeliveryConfig::EXACTLY_ONCE, "delivery.guarantee",
         "For exactly_once, marking a row would have to be part of a Kafka transaction.");
  refuse(!config.outbox().message_prefix().empty() ||
             !config.outbox().include().message_prefixes().empty(),
         "outbox.message_prefix", "Logical messages are in the WAL alone.");
  refuse(config.postgres().existing_rows() == PostgresConfig::SKIP, "postgres.existing_rows",
         "Every unmarked row is sent. To skip rows, mark them as sent.");
  if (config.source() == Config::WAL && !config.outbox().columns().sent().empty() &&
      config.outbox().on_update() == OutboxConfig::HALT) {
    report("outbox.on_update",
           ConfigError("outbox.on_update cannot be halt beside outbox.columns.sent")
               .Detail("The relay would halt on its own marks.")
               .Hint("Remove one of the two."));
  }
}

void CheckControl(const Config& config, const ReportProblem& report) {
  const bool in_postgres = StoresInPostgres(config);
  if (!in_postgres && !SendsToKafka(config)) {
    report("control.store",
           ConfigError("control.store can be kafka only if the destination is").Hint("Remove it."));
  }
  if (!in_postgres && !config.control().url().empty()) {
    report("control.url", ConfigError("control.url has no effect while the control store is Kafka")
                              .Hint("Remove it, or set control.store to postgres."));
  }
  if (const std::string& schema = config.control().schema();
      schema.empty() || schema.size() > kLongestIdentifier) {
    report("control.schema",
           BadValue(config, "control.schema", schema, "A schema's name is 1 to 63 bytes."));
  }
  if (in_postgres && config.delivery().guarantee() == DeliveryConfig::EXACTLY_ONCE) {
    report("delivery.guarantee",
           ConfigError("exactly_once needs Kafka as both the destination and the control store")
               .Detail("Events and their checkpoint must be in one Kafka transaction.")
               .Hint("Use at_least_once."));
  }
  if (in_postgres && config.control().url().empty() && config.source() == Config::WAL &&
      config.postgres().allow_synchronous()) {
    report("postgres.allow_synchronous",
           ConfigError(
               "postgres.allow_synchronous cannot be set with the control store on that server")
               .Detail("A checkpoint's commit would wait for the relay, which waits for it.")
               .Hint("Name a database on another server in control.url."));
  }
}

}  // namespace

absl::Status BadValue(const Config& config, const std::string& key, const std::string& value,
                      const char* rule) {
  const auto reference = config.references().find(key);
  const std::string& shown = reference == config.references().end() ? value : reference->second;
  return ConfigError("%s cannot be %s", key, Quoted(shown)).Hint("%s", rule);
}

void CheckValues(const Config& config, const ReportProblem& report) {
  const auto require = [&](bool holds, const std::string& key, const std::string& value,
                           const char* rule) {
    if (!holds) report(key, BadValue(config, key, value, rule));
  };
  const PostgresConfig& postgres = config.postgres();
  require(IsSlotName(postgres.slot()), "postgres.slot", postgres.slot(),
          "A slot's name is 1 to 63 lower-case letters, digits and underscores.");
  require(!postgres.publication().empty() && postgres.publication().size() <= kLongestIdentifier,
          "postgres.publication", postgres.publication(), "A publication's name is 1 to 63 bytes.");
  const Field& topic_field = *OutboxConfig::descriptor()->FindFieldByName("topic");
  if (!config.outbox().route().column().empty() &&
      config.outbox().topic() != OptionsOf(topic_field).default_()) {
    report("outbox.topic", ConfigError("outbox.topic has no effect beside outbox.route")
                               .Hint("Remove one of the two, or change outbox.route.replacement."));
  }
  if (!postgres.password().empty() && !postgres.password_command().empty()) {
    report("postgres.password_command",
           ConfigError("postgres.password_command cannot be set beside postgres.password"));
  }
  if (config.delivery().guarantee() == DeliveryConfig::EXACTLY_ONCE &&
      config.delivery().on_undeliverable() == DeliveryConfig::QUARANTINE) {
    report("delivery.on_undeliverable",
           ConfigError("delivery.on_undeliverable cannot be quarantine with exactly_once")
               .Detail("Parking an event in PostgreSQL cannot be part of a Kafka transaction.")
               .Hint("Use halt, and pass an event with walpost skip."));
  }
  CheckMarking(config, report);
  CheckControl(config, report);
  if (config.delivery().on_undeliverable() == DeliveryConfig::QUARANTINE &&
      postgres.allow_synchronous()) {
    report(
        "delivery.on_undeliverable",
        ConfigError("delivery.on_undeliverable cannot be quarantine with allow_synchronous")
            .Detail("The commit that parks an event would wait for the relay, which waits for it.")
            .Hint("Use halt, or take walpost out of synchronous_standby_names."));
  }
}

}  // namespace walpost::config
