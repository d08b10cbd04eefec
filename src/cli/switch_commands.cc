#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/table.h"
#include "debezium/diff.h"
#include "debezium/switch.h"

namespace walpost::cli {
namespace {

using report::Difference;

constexpr uint64_t kDefaultDiffEvents = 10'000;

const Flag kConnect = {"--connect", "URL", "Kafka Connect's REST API"};
const Flag kPatience = {"--timeout", "DURATION", "How long to wait for each step; 10m by default"};

std::string Describe(const Difference& difference) {
  const std::string event = "Event " + Quoted(difference.id());
  if (difference.kind() == Difference::MISSING) {
    return absl::StrFormat("%s is missing from topic %s.\n", event, Quoted(difference.walpost()));
  }
  if (difference.kind() == Difference::EXTRA) {
    return absl::StrFormat("%s is in topic %s, but walpost would not send it.\n", event,
                           Quoted(difference.debezium()));
  }
  return absl::StrFormat(
      "%s differs in its %s%s%s:\n  walpost   %s\n  Debezium  %s\n", event, difference.part(),
      difference.has_first_differing_byte()
          ? absl::StrFormat(" from byte %d", difference.first_differing_byte())
          : "",
      difference.kind() == Difference::SAME_JSON ? ", though it is the same JSON" : "",
      difference.walpost(), difference.debezium());
}

absl::Status Diff(Context& context) {
  const Arguments& arguments = context.arguments();
  debezium::DiffOptions options{.connect_url = arguments.Value("--connect"),
                                .events = kDefaultDiffEvents};
  ASSIGN_OR_RETURN(options.watch_for, arguments.Duration("--for", absl::Seconds(30)));
  ASSIGN_OR_RETURN(options.timeout, arguments.Duration("--timeout", absl::Seconds(30)));
  if (arguments.Has("--events") &&
      (!absl::SimpleAtoi(arguments.Value("--events"), &options.events) || options.events == 0)) {
    return ConfigError("--events %s is not a number above 0", Quoted(arguments.Value("--events")));
  }
  ASSIGN_OR_RETURN(const report::DiffReport diff, debezium::Diff(context.connections(), options));
  std::string text;
  for (const Difference& difference : diff.differences()) text += Describe(difference);
  context.Print(diff, text + Align({{"Identical", HumanCount(diff.identical())},
                                    {"Same JSON in other bytes", HumanCount(diff.same_json())},
                                    {"Different", HumanCount(diff.different())},
                                    {"Missing from Kafka", HumanCount(diff.missing())},
                                    {"Only in Kafka", HumanCount(diff.extra())}}));
  if (diff.events() == 0) {
    return Failure("no event was committed in %s, so nothing was compared",
                   HumanDuration(options.watch_for))
        .Hint("Watch for longer with --for, or have the application write some.");
  }
  if (diff.different() + diff.missing() + diff.extra() == 0) return absl::OkStatus();
  return Failure("walpost's records would differ from Debezium's")
      .Hint(
          "Check that the connector is running, and that --debezium has its file and its "
          "worker's as deployed.");
}

absl::StatusOr<debezium::SwitchOptions> SwitchOptions(const Context& context) {
  ASSIGN_OR_RETURN(const absl::Duration timeout,
                   context.arguments().Duration("--timeout", absl::Minutes(10)));
  return debezium::SwitchOptions{
      .connect_url = context.arguments().Value("--connect"),
      .timeout = timeout,
      .force = context.arguments().Has("--force"),
      .confirm = [&](const std::string& consequence) { return context.Confirm(consequence); },
      .instruct = [](const std::string& step) { PrintLines(stderr, step + "\n"); }};
}

void Print(const Context& context, const report::SwitchReport& done, const std::string& outcome) {
  std::string text;
  for (const std::string& note : done.notes()) text += "Note: " + note + "\n";
  context.Print(done, absl::StrFormat("%sReplication slot %s, at %s, %s\n", text,
                                      Quoted(done.slot()), done.confirmed_lsn(), outcome));
}

absl::Status Takeover(Context& context) {
  ASSIGN_OR_RETURN(const debezium::SwitchOptions options, SwitchOptions(context));
  ASSIGN_OR_RETURN(const report::SwitchReport done,
                   debezium::Takeover(context.connections(), options));
  Print(context, done,
        done.changed() ? absl::StrFormat("is walpost's now. Changes in it that Debezium has sent: "
                                         "%s.\nNext: walpost run",
                                         HumanCount(done.changes_passed_over()))
                       : "was walpost's already.");
  return absl::OkStatus();
}

absl::Status Handback(Context& context) {
  ASSIGN_OR_RETURN(const debezium::SwitchOptions options, SwitchOptions(context));
  ASSIGN_OR_RETURN(const report::SwitchReport done,
                   debezium::Handback(context.connections(), options));
  Print(context, done, done.changed() ? "is Debezium's again." : "was Debezium's already.");
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> SwitchCommands() {
  return {
      {"debezium diff",
       "Compare a running Debezium's records with those that walpost would send",
       {"walpost debezium diff --debezium connector.json --debezium worker.properties --for 5m"},
       {kConnect,
        {"--for", "DURATION", "How long to watch new events; 30s by default"},
        {"--events", "N", "Stop watching after this many; 10000 by default"},
        {"--timeout", "DURATION", "How long Debezium then has to deliver them; 30s by default"}},
       Diff},
      {"debezium takeover",
       "Stop the connector, and adopt its slot where it left off",
       {"walpost debezium takeover --connect http://connect:8083 && walpost run"},
       {kConnect, kPatience, {"--force", "", "Go on without an offset past the snapshot"}},
       Takeover},
      {"debezium handback",
       "Give the slot back to the connector, and resume it where walpost left off",
       {"walpost debezium handback --connect http://connect:8083"},
       {kConnect, kPatience, {"--force", "", "Go on even though events are in quarantine"}},
       Handback},
  };
}

}  // namespace walpost::cli
