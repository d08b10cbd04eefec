#include "cli/help.h"

#include <librdkafka/rdkafka.h>

#include "absl/strings/str_format.h"
#include "base/version.h"
#include "cli/table.h"

namespace walpost::cli {
namespace {

const Command kWalpost = {
    .summary =
        "Relays events from a PostgreSQL outbox table to Kafka, in commit order, losing none",
    .examples = {
        "walpost init --postgres postgresql://app@db/shop --kafka kafka:9092 --create-table",
        "walpost run"}};

constexpr const char* kExitCodes = R"(
Exit codes:
  0  Done, or healthy
  1  Failed, refused, or a check found a problem
  2  Wrong usage or configuration; not set up
  3  Continuity is broken: restarting will not help
  4  Halted on an event that cannot be sent
)";

std::string FlagSection(const char* title, const std::vector<Flag>& flags) {
  if (flags.empty()) return "";
  Table rows;
  for (const Flag& flag : flags) {
    const std::string form = flag.name.starts_with('-') ? flag.name + " " + flag.value : flag.value;
    rows.push_back({"", form, flag.help + (flag.repeatable ? " (repeatable)" : "")});
  }
  return absl::StrFormat("\n%s:\n%s", title, Align(rows));
}

}  // namespace

std::string HelpText(const Command* command) {
  const Command& topic = command == nullptr ? kWalpost : *command;
  const std::string prefix = command == nullptr ? "" : topic.path + " ";
  std::string usage = "walpost " + prefix + (topic.run == nullptr ? "COMMAND " : "");
  for (const Flag& flag : topic.flags) {
    if (!flag.name.starts_with('-'))
      usage += (flag.optional ? "[" + flag.value + "]" : flag.value) + " ";
  }
  std::string text = absl::StrFormat("%s.\n\nUsage: %s[FLAGS]\n", topic.summary, usage);
  Table children;
  for (const Command& child : Commands()) {
    if (child.path.starts_with(prefix) &&
        child.path.find(' ', prefix.size()) == std::string::npos) {
      children.push_back({"", child.path.substr(prefix.size()), child.summary});
    }
  }
  if (!children.empty()) text += "\nCommands:\n" + Align(children);
  text +=
      FlagSection("Arguments", topic.flags) + FlagSection("Flags of every command", CommonFlags());
  if (!topic.examples.empty()) text += "\nExamples:\n";
  for (const std::string& example : topic.examples) text += "  " + example + "\n";
  return command == nullptr ? text + kExitCodes : text;
}

std::string VersionText() {
  return absl::StrFormat("walpost %s (librdkafka %s)\n", Version(), rd_kafka_version_str());
}

}  // namespace walpost::cli
