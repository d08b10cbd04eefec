#include "config/checks.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "config/problems.h"
#include "config/schema.h"
#include "walpost/config.pb.h"

namespace walpost::config {
namespace {

constexpr size_t kLongestIdentifier = 63;
constexpr size_t kLongestTopic = 249;

// A librdkafka property that the guarantees rest on.
struct Fixed {
  const char* names;  // With its aliases.
  const char* safe;   // Spellings of the one value allowed, if any is.
  const char* why;
};

constexpr const char* kTrue = "true t 1";
constexpr const char* kFalse = "false f 0";
constexpr std::array kFixed = {
    Fixed{"acks request.required.acks", "all -1",
          "An event that not every in-sync replica has can be lost."},
    Fixed{"enable.idempotence", kTrue, "Without it, a retry can reorder events."},
    Fixed{"enable.gapless.guarantee", kTrue, "Without it, events can overtake one that failed."},
    Fixed{"max.in.flight max.in.flight.requests.per.connection", "1",
          "walpost limits requests in flight itself, or a lost event could pass for delivered."},
    Fixed{"retries message.send.max.retries", "2147483647",
          "walpost retries for as long as an outage lasts."},
    Fixed{"message.timeout.ms delivery.timeout.ms", "0",
          "An event that expires can be overtaken by later ones."},
    Fixed{"delivery.report.only.error", kFalse, "walpost needs every acknowledgement."},
    Fixed{"queuing.strategy", "fifo", "Events must leave in the order of their commits."},
    Fixed{"partitioner", "murmur2_random",
          "Keys must go to the partitions that a Java producer would choose."},
    Fixed{"api.version.request", kTrue, "Headers and idempotence need it."},
    Fixed{"isolation.level", "read_committed", "walpost must not read aborted records."},
    Fixed{"enable.auto.commit auto.commit.enable", kFalse, "walpost keeps its own positions."},
    Fixed{"test.mock.num.brokers", "0", "A mock broker acknowledges events and then forgets them."},
    Fixed{"transactional.id", "", "Set delivery.guarantee to exactly_once for transactions."},
    Fixed{"bootstrap.servers metadata.broker.list", "", "Brokers are set with kafka.brokers."},
};

bool AmongWords(const char* words, absl::string_view word) {
  const auto split = absl::StrSplit(words, ' ', absl::SkipEmpty());
  return std::find(split.begin(), split.end(), word) != split.end();
}

absl::Status CheckProperty(const std::string& name, const std::string& value) {
  const std::string lower = absl::AsciiStrToLower(name);
  // librdkafka takes a topic's properties with this prefix too.
  const absl::string_view bare = absl::StripPrefix(lower, "topic.");
  for (const Fixed& fixed : kFixed) {
    if (!AmongWords(fixed.names, bare)) continue;
    if (AmongWords(fixed.safe, absl::AsciiStrToLower(absl::StripAsciiWhitespace(value)))) break;
    return ConfigError("kafka.properties.%s cannot be changed", name)
        .Detail("%s", fixed.why)
        .Hint("Remove it.");
  }
  if (name.find_first_of(":= ") == std::string::npos) return absl::OkStatus();
  return ConfigError("%s is not the name of a Kafka property", QuotedKey(name))
      .Hint("In YAML, write name: value.");
}

bool IsSlotName(const std::string& name) {
  return !name.empty() && name.size() <= kLongestIdentifier &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_';
         });
}

bool IsTopicName(const std::string& name) {
  return !name.empty() && name.size() <= kLongestTopic && name != "." && name != ".." &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
         });
}

void CheckMarking(const Config& config,
                  const std::function<void(const std::string& key, const absl::Status&)>& report) {
  const auto refuse = [&](bool given, const char* key, const char* why) {
    if (!given || config.source() != Config::POLL) return;
    report(key, ConfigError("this %s does not work with source: poll", key)
                    .Detail("%s", why)
                    .Hint("Remove it, or use source: wal."));
  };
  refuse(config.delivery().guarantee() == DeliveryConfig::EXACTLY_ONCE, "delivery.guarantee",
         "For exactly_once, marking a row would have to be part of a Kafka transaction.");
  refuse(config.delivery().on_undeliverable() == DeliveryConfig::QUARANTINE,
         "delivery.on_undeliverable", "Quarantine orders events by their place in the WAL.");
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

}  // namespace

void CheckValues(const Config& config,
                 const std::function<void(const std::string& key, const absl::Status&)>& report) {
  const auto require = [&](bool holds, const std::string& key, const std::string& value,
                           const char* rule) {
    if (holds) return;
    const auto reference = config.references().find(key);
    const std::string& shown = reference == config.references().end() ? value : reference->second;
    report(key, ConfigError("%s cannot be %s", key, Quoted(shown)).Hint("%s", rule));
  };
  const PostgresConfig& postgres = config.postgres();
  require(IsSlotName(postgres.slot()), "postgres.slot", postgres.slot(),
          "A slot's name is 1 to 63 lower-case letters, digits and underscores.");
  require(!postgres.publication().empty() && postgres.publication().size() <= kLongestIdentifier,
          "postgres.publication", postgres.publication(), "A publication's name is 1 to 63 bytes.");
  const char* const topic_rule =
      "A topic's name is 1 to 249 letters, digits, dots, underscores and dashes.";
  const std::string& topic = config.kafka().checkpoint_topic();
  require(IsTopicName(topic), "kafka.checkpoint_topic", topic, topic_rule);
  const std::string& receipts = config.kafka().receipts_topic();
  require(receipts.empty() || IsTopicName(receipts), "kafka.receipts_topic", receipts, topic_rule);
  require(receipts != topic || receipts.empty(), "kafka.receipts_topic", receipts,
          "Receipts expire and checkpoints must not, so each needs a topic of its own.");
  for (const std::string& broker : config.kafka().brokers()) {
    // What is not an address may be a login, so it is not quoted.
    if (!broker.empty() && broker.find_first_of("\"'@;=") == std::string::npos) continue;
    report("kafka.brokers",
           ConfigError("kafka.brokers holds something other than host:port")
               .Hint("Separate brokers with commas, without quotes or a user name."));
  }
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
  if (config.delivery().on_undeliverable() == DeliveryConfig::QUARANTINE &&
      postgres.allow_synchronous()) {
    report(
        "delivery.on_undeliverable",
        ConfigError("delivery.on_undeliverable cannot be quarantine with allow_synchronous")
            .Detail("The commit that parks an event would wait for the relay, which waits for it.")
            .Hint("Use halt, or take walpost out of synchronous_standby_names."));
  }
  const std::map<std::string, std::string> properties(config.kafka().properties().begin(),
                                                      config.kafka().properties().end());
  for (const auto& [name, value] : properties) {
    report("kafka.properties." + name, CheckProperty(name, value));
  }
}

}  // namespace walpost::config
