#include <glog/logging.h>

#include <algorithm>

#include "base/status.h"
#include "cli/context.h"
#include "cli/output.h"
#include "config/render.h"
#include "service/wiring.h"

namespace walpost::cli {
namespace {

absl::Status Import(Context& context) {
  config::Sources sources = context.Sources();
  if (sources.debezium_files.empty()) {
    return ConfigError("there is nothing to import")
        .Hint("Pass the connector's file and the worker's, each with its own --debezium.");
  }
  sources.tolerate_unreadable_references = true;
  ASSIGN_OR_RETURN(const auto loader, service::ReadConfig(sources));
  ASSIGN_OR_RETURN(const Config config, loader->Resolve());
  // Some options, such as a pattern, are refused only where they are used.
  const bool outbox_is_known = std::ranges::none_of(config.references(), [](const auto& reference) {
    return reference.first.starts_with("outbox.");
  });
  if (outbox_is_known) RETURN_IF_ERROR(service::MakeMapper(config).status());
  for (const std::string& warning : loader->warnings()) LOG(WARNING) << warning;
  const config::RenderOptions options{.defaults = false,
                                      .secrets = config::RenderOptions::kOmitted};
  PrintLines(stdout, context.json() ? ToJson(config, options) : ToYaml(config, options));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> DebeziumCommands() {
  return {
      {"debezium", "Replace a Debezium connector"},
      {.path = "debezium import",
       .summary = "Print the YAML that is equivalent to Debezium's files, without secrets",
       .examples = {"walpost debezium import --debezium connector.json --debezium "
                    "worker.properties > walpost.yaml"},
       .run = Import,
       .needs_config = false},
  };
}

}  // namespace walpost::cli
