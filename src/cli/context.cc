#include "cli/context.h"

#include <glog/logging.h>
#include <unistd.h>

#include <array>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/logging.h"
#include "base/status.h"
#include "cli/output.h"
#include "config/secrets.h"
#include "health/report_json.h"
#include "postgres/conninfo.h"
#include "service/wiring.h"

namespace walpost::cli {
namespace {

// Flags that are short for a configuration key.
constexpr std::array<std::pair<const char*, const char*>, 5> kShortcuts = {
    {{"--postgres", "postgres.url"},
     {"--kafka", "kafka.brokers"},
     {"--slot", "postgres.slot"},
     {"--table", "outbox.tables"},
     {"--existing", "postgres.existing_rows"}}};

LogLevel LevelOf(const LogConfig& log) {
  switch (log.level()) {
    case LogConfig::DEBUG:
      return LogLevel::kDebug;
    case LogConfig::WARNING:
      return LogLevel::kWarning;
    case LogConfig::ERROR:
      return LogLevel::kError;
    default:
      return LogLevel::kInfo;
  }
}

}  // namespace

config::Sources Context::Sources() const {
  config::Sources sources{.file = arguments_.Value("--config"),
                          .debezium_files = arguments_.Values("--debezium")};
  if (sources.file.empty() && sources.debezium_files.empty() &&
      access(kDefaultConfigFile, F_OK) == 0)
    sources.file = kDefaultConfigFile;
  for (char* const* variable = environ; *variable != nullptr; ++variable)
    sources.environment.emplace_back(*variable);
  for (const auto& [flag, key] : kShortcuts) {
    if (!arguments_.Has(flag)) continue;
    const bool list = std::string_view(flag) == "--table";
    sources.overrides.push_back(absl::StrFormat(
        "%s=%s", key, list ? absl::StrJoin(arguments_.Values(flag), ",") : arguments_.Value(flag)));
  }
  for (std::string& setting : arguments_.Values("--set"))
    sources.overrides.push_back(std::move(setting));
  return sources;
}

absl::Status Context::LoadConfig() {
  const config::Sources sources = Sources();
  has_config_file_ = !sources.file.empty() || !sources.debezium_files.empty();
  ASSIGN_OR_RETURN(loader_, service::ReadConfig(sources));
  ASSIGN_OR_RETURN(config_, config_provider()());
  StartLogging(LevelOf(config_.log()), json() || config_.log().format() == LogConfig::JSON);
  for (const std::string& warning : loader_->warnings()) LOG(WARNING) << warning;
  return absl::OkStatus();
}

ConfigProvider Context::config_provider() const {
  return [loader = loader_.get()]() -> absl::StatusOr<Config> {
    ASSIGN_OR_RETURN(Config config, loader->Resolve());
    MaskSecrets(config::SecretsOf(config));
    ASSIGN_OR_RETURN(*config.mutable_name(), postgres::RelayName(config));
    return config;
  };
}

Connections& Context::connections(absl::Duration timeout) {
  if (!connections_) connections_.emplace(config_, service::RealWiring(), stop_, timeout);
  return *connections_;
}

void Context::Print(const google::protobuf::Message& report, const std::string& text) const {
  PrintLines(stdout_has_events_ ? stderr : stdout,
             json() ? health::ReportJson(report) + "\n" : text);
}

bool Context::Confirm(const std::string& consequence) const {
  if (arguments_.Has("--yes") || isatty(STDIN_FILENO) == 0) return true;
  PrintLines(stderr, consequence + "\nGo on? [y/N] ");
  std::array descriptors = {pollfd{STDIN_FILENO, POLLIN}, pollfd{stop_.fd(), POLLIN}};
  PollUntil(descriptors, absl::InfiniteFuture());
  std::string answer;
  if (descriptors[0].revents == 0 || !std::getline(std::cin, answer)) return false;
  answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  return answer == "y" || answer == "yes";
}

}  // namespace walpost::cli
