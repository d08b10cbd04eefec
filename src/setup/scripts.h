#pragma once

#include <string>
#include <vector>

#include "postgres/catalog.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::setup {

// One of the scripts of sql/, without its comments, for a table of another name than `written_as`.
std::string ScriptFor(const char* script, const std::string& written_as,
                      const std::string& table_sql);

// The statement that creates the publication or adds to it; empty if it has every table already.
std::string PublishSql(const Config& config, bool exists,
                       const std::vector<postgres::OutboxTable>& tables);

// The commands that give Kafka what walpost needs, for someone who has the rights.
std::vector<std::string> TopicCommands(const Config& config);
std::vector<std::string> AclCommands(const Config& config);

// What the name of every topic that events can go to begins with; it may be nothing.
struct TopicStem {
  std::string text;
  bool whole = false;  // There is just the one topic.
};
TopicStem EventTopicStem(const OutboxConfig& outbox);

}  // namespace walpost::setup
