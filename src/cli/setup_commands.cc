#include <glog/logging.h>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/output.h"
#include "config/render.h"
#include "service/run.h"
#include "setup/init.h"

namespace walpost::cli {
namespace {

const Flag kCreateTable = {"--create-table", "", "Create the outbox table if it does not exist"};
const Flag kExisting = {"--existing", "send|skip",
                        "What to do with rows that are already in the table"};

std::string DryRunText(const report::InitReport& report) {
  // All but the SQL is a comment, so the output can go straight to psql.
  std::string text = report.sql().empty()
                         ? "-- PostgreSQL needs no change.\n"
                         : "-- In PostgreSQL, in this order and not in one transaction:\n" +
                               absl::StrJoin(report.sql(), "\n") + "\n";
  const auto comment = [&](const std::string& line) { text += "-- " + Printable(line) + "\n"; };
  if (!report.acls().empty())
    text += "\n-- In Kafka, walpost's own topics, and ACLs if the cluster has them:\n";
  for (const std::string& command : report.topics()) comment(command);
  for (const std::string& command : report.acls()) comment(command);
  if (!report.notes().empty()) text += "\n";
  for (const std::string& note : report.notes()) comment(note);
  return text;
}

std::string InitText(const report::InitReport& report, Config::Source source) {
  if (report.dry_run()) return DryRunText(report);
  std::string text;
  for (const std::string& step : report.steps()) text += "done: " + Printable(step) + "\n";
  if (report.existing_rows_sent() > 0)
    text += "done: send existing rows (" + HumanCount(report.existing_rows_sent()) + ")\n";
  if (!report.config_file().empty()) text += "done: write " + report.config_file() + "\n";
  for (const std::string& note : report.notes()) text += "note: " + note + "\n";
  if (source == Config::POLL) return text + "Now start one or more pollers with walpost run.\n";
  if (report.steps().empty()) return text + "Everything is set up already.\n";
  return text + "Now start the relay with walpost run. Until it runs, the slot retains WAL.\n";
}

absl::Status Init(Context& context) {
  const Arguments& arguments = context.arguments();
  if (context.config().postgres().existing_rows() == PostgresConfig::SEND &&
      !arguments.Has("--dry-run"))
    context.MaySendEvents();
  ASSIGN_OR_RETURN(
      const report::InitReport report,
      setup::Init(context.connections(),
                  {.create_table = arguments.Has("--create-table"),
                   .dry_run = arguments.Has("--dry-run"),
                   .adopt = arguments.Has("--adopt"),
                   .write_config_to = context.has_config_file() ? "" : kDefaultConfigFile}));
  context.Print(report, InitText(report, context.config().source()));
  return absl::OkStatus();
}

absl::Status Run(Context& context) {
  const Arguments& arguments = context.arguments();
  if (!arguments.Has("--init") &&
      (arguments.Has("--create-table") || arguments.Has("--existing"))) {
    return ConfigError("--create-table and --existing go with --init")
        .Hint("See walpost run --help.");
  }
  return service::Run(context.config_provider(),
                      {.init = arguments.Has("--init"),
                       .create_table = arguments.Has("--create-table"),
                       .until_caught_up = arguments.Has("--until-caught-up")},
                      context.stop());
}

absl::Status ShowConfig(Context& context) {
  PrintLines(stdout,
             context.json() ? config::ToJson(context.config()) : config::ToYaml(context.config()));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> SetupCommands() {
  return {
      {"init",
       "Create what is missing: table, publication, slot and checkpoint",
       {"walpost init --postgres postgresql://app@db/shop --kafka kafka:9092 --create-table",
        "walpost init --table sales.events --existing send", "walpost init --dry-run"},
       {kCreateTable,
        kExisting,
        {"--adopt", "", "With another destination than Kafka: take a slot that has no checkpoint"},
        {"--dry-run", "", "Only print the SQL, topics and ACLs, for whoever owns them"}},
       Init},
      {"run",
       "Relay events, or stand by while another relay does",
       {"walpost run", "walpost run --init --config /etc/walpost/walpost.yaml",
        "walpost run --debezium connector.json --debezium worker.properties"},
       {{"--init", "", "First create what is missing, as init does"},
        kCreateTable,
        kExisting,
        {"--until-caught-up", "", "Exit once everything committed before the start is delivered"}},
       Run},
      {"config",
       "Print the effective configuration, with secrets masked",
       {"walpost config", "walpost config --set delivery.guarantee=exactly_once --json"},
       {},
       ShowConfig},
  };
}

}  // namespace walpost::cli
