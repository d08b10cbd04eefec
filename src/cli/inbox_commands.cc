#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/context.h"
#include "inbox/inbox.h"
#include "kafka/topic_names.h"

namespace walpost::cli {
namespace {

absl::Status Inbox(Context& context) {
  const Arguments& arguments = context.arguments();
  inbox::Options options{.topics = arguments.Values("--topic"),
                         .create_table = arguments.Has("--create-table"),
                         .until_caught_up = arguments.Has("--until-caught-up")};
  if (options.topics.empty()) return ConfigError("no topic to read").Hint("Give one with --topic.");
  for (const std::string& topic : options.topics) {
    if (kafka::IsTopicName(topic)) continue;
    return ConfigError("%s is not a topic's name", Quoted(topic))
        .Hint("Give --topic once for each topic.");
  }
  for (const std::string& place : arguments.Values("--skip")) {
    if (std::ranges::count(place, ':') != 2)
      return ConfigError("--skip %s is not TOPIC:PARTITION:OFFSET", Quoted(place));
    options.skips.insert(place);
  }
  if (arguments.Has("--prune-after")) {
    ASSIGN_OR_RETURN(options.prune_after, arguments.Duration("--prune-after", {}));
  }
  ASSIGN_OR_RETURN(const report::InboxReport report,
                   inbox::RunInbox(context.config_provider(), options, context.stop()));
  context.Print(report,
                absl::StrFormat("stored: %s; duplicates: %s; skipped: %s; pruned: %s\n",
                                HumanCount(report.stored()), HumanCount(report.duplicates()),
                                HumanCount(report.skipped()), HumanCount(report.pruned())));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> InboxCommands() {
  return {
      {"inbox",
       "Copy topics into the table inbox, each event once",
       {"walpost inbox --topic outbox.event.order --create-table",
        "walpost inbox --topic orders --topic payments --prune-after 30d"},
       {{"--topic", "TOPIC", "A topic to read", true},
        {"--create-table", "", "Create the inbox's tables if they do not exist"},
        {"--until-caught-up", "", "Exit once everything that Kafka had at the start is stored"},
        {"--prune-after", "DURATION", "Delete entries that were processed this long ago"},
        {"--skip", "TOPIC:PARTITION:OFFSET", "Pass over a record that cannot be stored", true}},
       Inbox},
  };
}

}  // namespace walpost::cli
