#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/table.h"
#include "outbox/event_name.h"
#include "quarantine/operations.h"

namespace walpost::cli {
namespace {

constexpr int kMostListed = 100;
constexpr size_t kLongestKey = 40;
constexpr size_t kLongestValue = 2000;

std::string Shortened(const std::string& text, size_t most) {
  if (text.size() <= most) return text;
  return absl::StrFormat("%s... (%s)", text.substr(0, most), HumanSize(text.size()));
}

std::string TopicOf(const report::QuarantinedEvent& event) {
  return event.topic().empty() ? "(none)" : event.topic();
}

std::string ProblemOf(const report::QuarantinedEvent& event) {
  return event.has_problem() ? event.problem() : "(waits for its turn)";
}

absl::Status List(Context& context) {
  const auto limit = context.arguments().Has("--all") ? std::nullopt : std::optional(kMostListed);
  ASSIGN_OR_RETURN(const report::QuarantineList list,
                   quarantine::ListQuarantine(context.connections(), limit));
  Table rows = {{"ID", "TOPIC", "KEY", "PARKED", "PROBLEM"}};
  const bool several =
      std::ranges::any_of(list.events(), [&](const report::QuarantinedEvent& event) {
        return event.table() != list.events(0).table();
      });
  for (const report::QuarantinedEvent& event : list.events()) {
    rows.push_back({outbox::EventName(event.table(), event.id(), several), TopicOf(event),
                    event.has_key() ? Shortened(event.key(), kLongestKey) : "(none)",
                    event.parked_at(), ProblemOf(event)});
  }
  const std::string summary = absl::StrFormat(
      "\nIn quarantine: %s. With a problem: %s.%s\n", HumanCount(list.total()),
      HumanCount(list.with_problem()), rows.size() <= list.total() ? " --all lists the rest." : "");
  context.Print(list, list.total() == 0 ? "Nothing is in quarantine.\n" : Align(rows) + summary);
  return absl::OkStatus();
}

absl::Status Show(Context& context) {
  ASSIGN_OR_RETURN(
      const report::QuarantinedRecord record,
      quarantine::ShowQuarantined(context.connections(), context.arguments().Value("id")));
  const report::QuarantinedEvent& event = record.event();
  Table rows = {{"Event", event.id()},
                {"Problem", ProblemOf(event)},
                {"Parked", event.parked_at()},
                {"Holds back", HumanCount(record.holds_back())},
                {"Topic", TopicOf(event)},
                {"Key", event.has_key() ? Shortened(event.key(), kLongestValue) : "(none)"},
                {"Timestamp", record.timestamp()}};
  if (!event.table().empty()) rows.push_back({"Table", event.table()});
  if (record.has_partition()) rows.push_back({"Partition", std::to_string(record.partition())});
  for (const report::QuarantinedRecord::Header& header : record.headers()) {
    rows.push_back(
        {"Header", header.name() + ": " +
                       (header.has_value() ? Shortened(header.value(), kLongestValue) : "(null)")});
  }
  rows.push_back(
      {"Value", record.has_value() ? Shortened(record.value(), kLongestValue) : "(null)"});
  context.Print(record, Align(rows));
  return absl::OkStatus();
}

absl::Status Retry(Context& context) {
  const Arguments& arguments = context.arguments();
  if (arguments.Has("id") == arguments.Has("--all")) {
    return ConfigError("quarantine retry takes either event ids or --all")
        .Hint("See walpost quarantine list for the ids.");
  }
  const auto to_topic =
      arguments.Has("--to-topic") ? std::optional(arguments.Value("--to-topic")) : std::nullopt;
  ASSIGN_OR_RETURN(
      const report::QuarantineChange change,
      quarantine::RetryQuarantined(context.connections(), arguments.Values("id"), to_topic));
  context.Print(change,
                absl::StrFormat("Released: %s. Still with a problem: %s.\nThe running relay sends "
                                "released events, and then those that waited behind them.\n",
                                HumanCount(change.events()), HumanCount(change.with_problem())));
  return absl::OkStatus();
}

absl::Status Drop(Context& context) {
  const Arguments& arguments = context.arguments();
  ASSIGN_OR_RETURN(
      const report::QuarantineChange change,
      quarantine::DropQuarantined(
          context.connections(), arguments.Values("id"),
          arguments.Has("--reason") ? arguments.Value("--reason") : "dropped from quarantine",
          [&](const std::string& consequence) { return context.Confirm(consequence); }));
  context.Print(change,
                absl::StrFormat("Dropped: %s. Still with a problem: %s.\n",
                                HumanCount(change.events()), HumanCount(change.with_problem())));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> QuarantineCommands() {
  return {
      {"quarantine", "Deal with events that could not be sent", {"walpost quarantine list"}},
      {"quarantine list",
       "List parked events, and why each waits",
       {"walpost quarantine list --all --json"},
       {{"--all", "", "List every event, not only the first hundred"}},
       List},
      {"quarantine show",
       "Show a parked event's record, with its payload",
       {"walpost quarantine show 42"},
       {{"id", "ID", "The event's id, or TABLE/ID"}},
       Show},
      {"quarantine retry",
       "Have the relay send parked events again, in order",
       {"walpost quarantine retry --all", "walpost quarantine retry 42 --to-topic orders"},
       {{.name = "id",
         .value = "ID",
         .help = "An event's id, or TABLE/ID",
         .repeatable = true,
         .optional = true},
        {"--all", "", "Every event that has a problem"},
        {"--to-topic", "TOPIC", "Send there instead; with --all, only events that have no topic"}},
       Retry},
      {"quarantine drop",
       "Give up a parked event, on record, and so free its key",
       {"walpost quarantine drop 42 --reason 'test data'"},
       {{"id", "ID", "An event's id, or TABLE/ID", true},
        {"--reason", "TEXT", "Why, for the record"}},
       Drop},
  };
}

}  // namespace walpost::cli
