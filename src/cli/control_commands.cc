#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/screen.h"
#include "control/drain.h"
#include "control/orders.h"
#include "control/tail.h"
#include "health/status_facts.h"

namespace walpost::cli {
namespace {

constexpr const char* kLater = "A relay obeys it when it next reads its orders.";

absl::Status Drain(Context& context) {
  ASSIGN_OR_RETURN(const absl::Duration timeout,
                   context.arguments().Duration("--timeout", absl::Minutes(5)));
  Connections& connections = context.connections(health::kStatusTimeout);
  ASSIGN_OR_RETURN(const report::DrainReport report, control::Drain(connections, timeout));
  context.Print(
      report,
      absl::StrFormat("Drained%s in %s.\n",
                      report.drained_to_lsn().empty() ? "" : " up to " + report.drained_to_lsn(),
                      HumanDuration(absl::Seconds(report.waited_seconds()))));
  return absl::OkStatus();
}

absl::Status SetPaused(Context& context, bool paused) {
  ASSIGN_OR_RETURN(
      const report::OrderReport report,
      control::SetPaused(context.connections(), paused, context.arguments().Value("--reason")));
  const std::string name = Quoted(report.name());
  context.Print(report, (report.obeyed()
                             ? absl::StrFormat("Relay %s has %s.\n", name, report.order())
                             : absl::StrFormat("The order for %s is stored. %s\n", name, kLater)) +
                            (paused && context.config().source() == Config::WAL
                                 ? "The slot retains WAL until you run walpost resume.\n"
                                 : ""));
  return absl::OkStatus();
}

absl::Status Skip(Context& context) {
  const std::string id = context.arguments().Value("id");
  const std::string reason = context.arguments().Value("--reason");
  if (absl::StripAsciiWhitespace(reason).empty()) {
    return ConfigError("skip needs a reason, which is kept on record").Hint("Give --reason TEXT.");
  }
  if (!context.Confirm("Unless it can be sent, event " + Quoted(id) + " will never be sent."))
    return Failure("called off; nothing was changed");
  ASSIGN_OR_RETURN(const report::OrderReport report,
                   control::Skip(context.connections(), id, reason));
  context.Print(report,
                report.obeyed()
                    ? absl::StrFormat("Event %s was skipped.\n", Quoted(id))
                    : absl::StrFormat("The order to skip event %s, if it cannot be sent, is "
                                      "stored. %s\n",
                                      Quoted(id), kLater));
  return absl::OkStatus();
}

absl::Status Decide(Context& context) {
  const Arguments& arguments = context.arguments();
  const std::string verdict = absl::AsciiStrToLower(arguments.Value("verdict"));
  uint32_t oid = 0;
  if (!absl::SimpleAtoi(arguments.Value("oid"), &oid) ||
      (verdict != "outbox" && verdict != "other") ||
      (verdict == "other" && arguments.Has("--part-of"))) {
    return ConfigError("decide takes a table's OID, and then outbox or other")
        .Hint("walpost status gives both commands while the relay is halted.");
  }
  std::optional<std::string> outbox;
  if (verdict == "other" || !arguments.Value("--part-of").empty())
    outbox = arguments.Value("--part-of");
  if (!context.Confirm(verdict == "other" ? "That table's rows will never be sent."
                                          : "That table's rows will be sent as events.")) {
    return Failure("called off; nothing was changed");
  }
  ASSIGN_OR_RETURN(const report::OrderReport report,
                   control::Decide(context.connections(), oid, outbox));
  context.Print(report, absl::StrFormat("The decision is stored.%s%s\n", report.obeyed() ? "" : " ",
                                        report.obeyed() ? "" : kLater));
  return absl::OkStatus();
}

std::string Shown(const report::TailedEvent::Bytes& bytes) {
  if (bytes.has_base64()) return "base64:" + bytes.base64();
  return bytes.has_text() ? bytes.text() : "(null)";
}

void ShowEvent(const report::TailedEvent& event) {
  Screen screen;
  screen.Cell(event.committed_at(), 0, Colour::kDim)
      .Cell(" " + event.topic(), 0, Colour::kGreen)
      .Cell(" key=" + Shown(event.key()), 0);
  for (const report::TailedEvent::Header& header : event.headers())
    screen.Cell(" " + header.name() + "=" + Shown(header.value()), 0, Colour::kDim);
  screen.Cell(" " + Shown(event.value()), 0).Line();
  if (!event.fault().empty())
    screen.Cell("", 2).Line("cannot send event " + Quoted(event.id()) + ": " + event.fault(),
                            Colour::kRed);
  screen.Show();
}

absl::Status Tail(Context& context) {
  uint64_t left = UINT64_MAX;
  if (const std::string limit = context.arguments().Value("--limit");
      context.arguments().Has("--limit") && (!absl::SimpleAtoi(limit, &left) || left == 0)) {
    return ConfigError("--limit %s is not a count", Quoted(limit))
        .Hint("Write a number, such as 10.");
  }
  return control::Tail(context.connections(), [&](const report::TailedEvent& event) {
    context.json() ? context.Print(event, "") : ShowEvent(event);
    return --left > 0 && std::ferror(stdout) == 0;
  });
}

}  // namespace

std::vector<Command> ControlCommands() {
  return {
      {"drain",
       "Wait until everything committed so far is delivered",
       {"walpost drain --timeout 90s"},
       {{"--timeout", "DURATION", "How long to wait; 5m if not given"}},
       Drain},
      {"pause",
       "Stop sending, also across restarts, until resume",
       {"walpost pause --reason 'broker maintenance'"},
       {{"--reason", "TEXT", "Shown by status"}},
       [](Context& context) { return SetPaused(context, true); }},
      {"resume",
       "Carry on after a pause",
       {"walpost resume"},
       {},
       [](Context& context) { return SetPaused(context, false); }},
      {"skip",
       "Pass over one event that cannot be sent, on record",
       {"walpost skip 4711 --reason 'oversize export, sent by hand'"},
       {{"id", "ID", "The event, as status names it: its id, or TABLE/ID"},
        {"--reason", "TEXT", "Why; required"}},
       Skip},
      {"decide",
       "Say whether a dropped or detached table was part of the outbox",
       {"walpost decide 16412 other", "walpost decide 16412 outbox --part-of sales.outbox"},
       {{"oid", "OID", "The table, as status names it"},
        {"verdict", "outbox|other", "Whether its rows are events"},
        {"--part-of", "TABLE", "Which outbox, if there are several"}},
       Decide},
      {"tail",
       "Show new events as they would be sent, without moving the slot",
       {"walpost tail", "walpost tail --json --limit 10"},
       {{"--limit", "N", "End after this many events"}},
       Tail},
  };
}

}  // namespace walpost::cli
