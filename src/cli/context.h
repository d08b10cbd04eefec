#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/command.h"
#include "command/connections.h"
#include "config/loader.h"
#include "config/provider.h"

namespace walpost::cli {

inline constexpr const char* kDefaultConfigFile = "walpost.yaml";

// What a command is run with.
class Context {
 public:
  explicit Context(Arguments arguments)
      : arguments_(std::move(arguments)), stop_(StopOnSignals()) {}

  // Where the arguments and the environment say that the configuration is.
  config::Sources Sources() const;
  // Reads the configuration, and starts logging as it says.
  absl::Status LoadConfig();

  const Arguments& arguments() const { return arguments_; }
  bool json() const { return arguments_.Has("--json"); }
  const StopFlag& stop() const { return stop_; }

  // The relay's name is filled in.
  const Config& config() const { return config_; }
  ConfigProvider config_provider() const;
  bool has_config_file() const { return has_config_file_; }
  // `timeout` counts at the first call.
  Connections& connections(absl::Duration timeout = postgres::Connection::kDefaultTimeout);

  // If events go to standard output, the report then goes to standard error.
  void MaySendEvents() { stdout_has_events_ = config_.destination() == Config::STDOUT; }
  // Writes the command's result: the report with --json, else the text.
  void Print(const google::protobuf::Message& report, const std::string& text) const;
  // Asks on a terminal, unless --yes was given. A script is not asked.
  bool Confirm(const std::string& consequence) const;

 private:
  const Arguments arguments_;
  const StopFlag& stop_;
  std::unique_ptr<config::Loader> loader_;
  Config config_;
  bool has_config_file_ = false;
  bool stdout_has_events_ = false;
  std::optional<Connections> connections_;
};

}  // namespace walpost::cli
