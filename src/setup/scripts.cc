#include "setup/scripts.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "config/control.h"
#include "kafka/publisher.h"
#include "kafka/store.h"
#include "kafka/topic_names.h"
#include "postgres/quote.h"

namespace walpost::setup {
namespace {

std::string Tool(const char* name, const Config& config) {
  return absl::StrFormat("%s --bootstrap-server %s", name,
                         ShellWord(absl::StrJoin(config.kafka().brokers(), ",")));
}

bool HasReceipts(const Config& config) {
  return config.source() == Config::WAL ||
         config.delivery().on_undeliverable() == DeliveryConfig::QUARANTINE;
}

// The ACL pattern for the topics that events can go to.
std::string EventTopics(const OutboxConfig& outbox) {
  const TopicStem stem = EventTopicStem(outbox);
  if (stem.text.empty()) return "--topic '*'";
  return "--topic " + ShellWord(stem.text) +
         (stem.whole ? "" : " --resource-pattern-type prefixed");
}

}  // namespace

TopicStem EventTopicStem(const OutboxConfig& outbox) {
  if (!outbox.transforms().empty()) return {};
  const bool routed = !outbox.route().column().empty();
  const std::string& pattern = routed ? outbox.route().replacement() : outbox.topic();
  const size_t variable = pattern.find(routed ? '$' : '{');
  return {pattern.substr(0, variable), variable == std::string::npos};
}

std::string ScriptFor(const char* script, const std::string& written_as,
                      const std::string& table_sql) {
  std::vector<absl::string_view> lines;
  for (absl::string_view line : absl::StrSplit(script, '\n')) {
    line = absl::StripTrailingAsciiWhitespace(line.substr(0, line.find("--")));
    if (!line.empty()) lines.push_back(line);
  }
  return absl::StrReplaceAll(absl::StrJoin(lines, "\n"), {{written_as, table_sql}});
}

std::string PublishSql(const Config& config, bool exists,
                       const std::vector<postgres::OutboxTable>& tables) {
  std::vector<std::string> missing;
  for (const postgres::OutboxTable& table : tables) {
    if (!table.in_publication) missing.push_back(table.Sql());
  }
  const std::string publication = postgres::Identifier(config.postgres().publication());
  const std::string list = missing.empty() ? "" : "TABLE " + absl::StrJoin(missing, ", ");
  if (exists)
    return list.empty() ? "" : absl::StrFormat("ALTER PUBLICATION %s ADD %s;", publication, list);
  // Publishing the updates of a table with no replica identity would make them fail.
  const bool updates =
      (config.outbox().send_key_changes() || config.outbox().on_update() == OutboxConfig::HALT) &&
      std::ranges::all_of(tables, &postgres::OutboxTable::has_replica_identity);
  return absl::StrFormat(
      "CREATE PUBLICATION %s%s WITH (publish = '%s', publish_via_partition_root = true);",
      publication, list.empty() ? "" : " FOR " + list, updates ? "insert, update" : "insert");
}

std::vector<std::string> TopicCommands(const Config& config) {
  if (config::StoresInPostgres(config)) return {};
  const auto create = [&](const std::string& topic, const kafka::Properties& settings) {
    std::string command = Tool("kafka-topics.sh", config) +
                          " --create --if-not-exists --partitions 1 --topic " + ShellWord(topic);
    for (const auto& [name, value] : settings)
      absl::StrAppendFormat(&command, " --config %s=%s", name, value);
    return command;
  };
  std::vector<std::string> commands = {
      create(config.kafka().checkpoint_topic(), kafka::Store::TopicSettings())};
  if (HasReceipts(config))
    commands.push_back(create(kafka::ReceiptsTopic(config), kafka::ReceiptTopic::Settings(config)));
  return commands;
}

std::vector<std::string> AclCommands(const Config& config) {
  const auto& properties = config.kafka().properties();
  const std::string user =
      properties.contains("sasl.username") ? properties.at("sasl.username") : "walpost";
  const auto grant = [&](const std::string& resource,
                         std::initializer_list<const char*> operations) {
    return absl::StrFormat("%s --add --allow-principal %s %s --operation %s",
                           Tool("kafka-acls.sh", config), ShellWord("User:" + user), resource,
                           absl::StrJoin(operations, " --operation "));
  };
  // Create is for topics that do not exist yet, and Read on events for the commands that check
  // them.
  const std::initializer_list<const char*> on_topics = {"Read", "Write", "Create",
                                                        "DescribeConfigs"};
  if (config::StoresInPostgres(config)) return {grant(EventTopics(config.outbox()), on_topics)};
  std::vector<std::string> commands = {
      grant("--topic " + ShellWord(config.kafka().checkpoint_topic()), on_topics),
      grant(EventTopics(config.outbox()), on_topics)};
  if (HasReceipts(config))
    commands.push_back(grant("--topic " + ShellWord(kafka::ReceiptsTopic(config)), on_topics));
  if (config.delivery().guarantee() == DeliveryConfig::EXACTLY_ONCE) {
    commands.push_back(
        grant("--transactional-id " + ShellWord(kafka::TransactionalId(config.name())), {"Write"}));
  }
  return commands;
}

}  // namespace walpost::setup
