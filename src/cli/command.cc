#include "cli/command.h"

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"

namespace walpost::cli {

// Each is defined in the file of its name.
std::vector<Command> InboxCommands();
std::vector<Command> QuarantineCommands();
std::vector<Command> SetupCommands();
std::vector<Command> HealthCommands();
std::vector<Command> ControlCommands();
std::vector<Command> SlotCommands();
std::vector<Command> HistoryCommands();
std::vector<Command> SwitchCommands();
std::vector<Command> DebeziumCommands();
std::vector<Command> CompletionCommands();

const std::vector<Command>& Commands() {
  static const std::vector<Command> kCommands = [] {
    std::vector<Command> all;
    for (const auto group : {
             SetupCommands,
             HealthCommands,
             ControlCommands,
             SlotCommands,
             QuarantineCommands,
             HistoryCommands,
             DebeziumCommands,
             SwitchCommands,
             InboxCommands,
             CompletionCommands,
         }) {
      for (Command& command : group()) all.push_back(std::move(command));
    }
    return all;
  }();
  return kCommands;
}

const std::vector<Flag>& CommonFlags() {
  static const std::vector<Flag> kFlags = {
      {"--config", "FILE", "Configuration file; ./walpost.yaml if present"},
      {"--debezium", "FILE", "A Debezium connector or worker file, in place of --config", true},
      {"--postgres", "URL", "The database, as any libpq URL or conninfo string"},
      {"--kafka", "HOST:PORT", "Bootstrap brokers, separated by commas"},
      {"--slot", "NAME", "The replication slot"},
      {"--table", "NAME", "An outbox table", true},
      {"--set", "KEY=VALUE", "Any configuration key, such as delivery.buffer=64MiB", true},
      {"--json", "", "Write results and logs as JSON"},
      {"--yes", "", "Answer yes to a prompt; this never implies --force"},
  };
  return kFlags;
}

std::vector<std::string> Arguments::Values(const std::string& flag) const {
  return Has(flag) ? values_.at(flag) : std::vector<std::string>();
}

std::string Arguments::Value(const std::string& flag) const {
  const std::vector<std::string> values = Values(flag);
  return values.empty() ? "" : values.back();
}

absl::StatusOr<absl::Duration> Arguments::Duration(const std::string& flag,
                                                   absl::Duration otherwise) const {
  if (!Has(flag)) return otherwise;
  if (const std::optional<absl::Duration> duration = ParseDuration(Value(flag))) return *duration;
  return ConfigError("%s %s is not a duration", flag, Quoted(Value(flag)))
      .Hint("Write a number and a unit, such as 90s, 15m or 7d.");
}

}  // namespace walpost::cli
