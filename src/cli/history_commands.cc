#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/table.h"
#include "history/recover.h"
#include "history/replay.h"
#include "history/trace.h"
#include "history/verify.h"
#include "outbox/event_name.h"
#include "retention/prune.h"

namespace walpost::cli {
namespace {

const Flag kSince = {
    "--since", "TIME",
    "Only rows created from then on: a date, a timestamp or a duration such as 2h"};

absl::StatusOr<std::optional<absl::Time>> TimeOf(Context& context, const std::string& flag) {
  if (!context.arguments().Has(flag)) return std::nullopt;
  return ResolveTime(context.connections(), flag, context.arguments().Value(flag));
}

// An unset shell variable must not quietly turn "archive" into "delete", or a copy into a resend.
absl::Status RefuseEmpty(const Arguments& arguments, std::initializer_list<const char*> flags) {
  for (const char* flag : flags) {
    if (arguments.Has(flag) && arguments.Value(flag).empty())
      return ConfigError("%s is empty", flag).Hint("Give it a name, or leave it out.");
  }
  return absl::OkStatus();
}

// Lines of a label and a value, which leave out what is empty or zero.
class Summary {
 public:
  void Text(const std::string& label, const std::string& text) {
    if (!text.empty()) rows_.push_back({label + ":", text});
  }
  void Always(const std::string& label, uint64_t count) { Text(label, HumanCount(count)); }
  void Count(const std::string& label, uint64_t count) {
    if (count > 0) Always(label, count);
  }
  void Each(const std::string& label, const google::protobuf::RepeatedPtrField<std::string>& all) {
    for (const std::string& text : all) Text(label, text);
  }
  void Unsent(const report::Unsent& unsent, const std::string& suffix) {
    Count("in flight" + suffix, unsent.in_flight());
    Count("parked" + suffix, unsent.parked());
    Count("skipped" + suffix, unsent.skipped());
    Count("older than the slot" + suffix, unsent.left_out());
  }
  std::string ToString() const { return Align(rows_); }

 private:
  Table rows_;
};

absl::Status Verify(Context& context) {
  const Arguments& arguments = context.arguments();
  history::VerifyOptions options{.repair = arguments.Has("--repair"),
                                 .unproven = arguments.Has("--unproven"),
                                 .receipts_only = arguments.Has("--receipts")};
  if (options.repair) context.MaySendEvents();
  if (options.unproven && !options.repair)
    return ConfigError("--unproven goes with --repair").Hint("See walpost verify --help.");
  if (options.receipts_only && options.repair)
    return ConfigError("--repair needs to read whole rows, and --receipts does not")
        .Hint("Leave out one of the two.");
  ASSIGN_OR_RETURN(options.since, TimeOf(context, "--since"));
  absl::Status verdict;
  ASSIGN_OR_RETURN(const report::VerifyReport report,
                   history::Verify(context.connections(), options, verdict));
  Summary summary;
  summary.Text("since", report.since());
  summary.Always("rows", report.rows());
  summary.Always("delivered", report.delivered());
  summary.Count("repeated", report.repeated());
  summary.Count("by receipt alone", report.too_old());
  summary.Always("missing", report.missing());
  summary.Count("unproven", report.unproven());
  summary.Count("repaired", report.repaired());
  if (!options.receipts_only) summary.Always("different", report.different());
  summary.Unsent(report.unsent(), "");
  summary.Text("problem", report.problem());
  Table findings = {{"FINDING", "ID", "TOPIC", "COPIES"}};
  for (const report::VerifyReport::Finding& finding : report.findings()) {
    findings.push_back(
        {finding.kind(),
         outbox::EventName(finding.table(), finding.id(),
                           context.config().outbox().tables_size() > 1 ||
                               !context.config().outbox().include().tables().empty()),
         finding.topic(), finding.copies() > 1 ? HumanCount(finding.copies()) : ""});
  }
  context.Print(report, (findings.size() > 1 ? Align(findings) + "\n" : "") + summary.ToString());
  return verdict;
}

absl::Status Trace(Context& context) {
  ASSIGN_OR_RETURN(const report::TraceReport report,
                   history::Trace(context.connections(), context.arguments().Value("id")));
  Summary summary;
  summary.Text("event", report.id());
  summary.Text("state", report.state());
  summary.Text("reason", report.reason());
  summary.Text("table", report.table());
  summary.Text("row", report.row());
  summary.Text("created", report.created());
  summary.Text("topic", report.topic());
  if (report.has_offset()) {
    summary.Text("partition", absl::StrCat(report.partition()));
    summary.Text("offset", absl::StrCat(report.offset()));
  }
  summary.Text("timestamp", report.timestamp());
  if (report.has_delay_seconds())
    summary.Text("delay", HumanDuration(absl::Seconds(report.delay_seconds())));
  if (report.different()) summary.Text("note", "The record's key or value differs from the row's.");
  context.Print(report, summary.ToString());
  if (report.state() == "delivered") return absl::OkStatus();
  return Failure("event %s has not been delivered", Quoted(report.id()));
}

absl::Status Replay(Context& context) {
  context.MaySendEvents();
  const Arguments& arguments = context.arguments();
  const bool chosen = arguments.Has("--since") || arguments.Has("--id") || arguments.Has("--key");
  if (chosen == arguments.Has("--all")) {
    return ConfigError("say which events to replay")
        .Hint("Give either --all, or any of --since, --id and --key.");
  }
  RETURN_IF_ERROR(RefuseEmpty(arguments, {"--to-topic"}));
  history::ReplayOptions options{
      .filter = {.ids = arguments.Values("--id"), .keys = arguments.Values("--key")},
      .to_topic = arguments.Value("--to-topic"),
      .dry_run = arguments.Has("--dry-run")};
  if (arguments.Has("--rate") &&
      (!absl::SimpleAtoi(arguments.Value("--rate"), &options.rate) || options.rate == 0)) {
    return ConfigError("--rate %s is not a whole number above zero",
                       Quoted(arguments.Value("--rate")))
        .Hint("It counts events a second.");
  }
  ASSIGN_OR_RETURN(options.filter.since, TimeOf(context, "--since"));
  ASSIGN_OR_RETURN(options.filter.until, TimeOf(context, "--until"));
  ASSIGN_OR_RETURN(const report::ReplayReport report,
                   history::Replay(context.connections(), options));
  Summary summary;
  summary.Text("since", report.since());
  summary.Text("until", report.until());
  summary.Always(report.dry_run() ? "would replay" : "replayed", report.events());
  summary.Unsent(report.unsent(), ", left out");
  context.Print(report, summary.ToString());
  return absl::OkStatus();
}

absl::Status Recover(Context& context) {
  context.MaySendEvents();
  const Arguments& arguments = context.arguments();
  history::RecoverOptions options{.dry_run = arguments.Has("--dry-run"),
                                  .new_cluster = arguments.Has("--new-cluster"),
                                  .force = arguments.Has("--force"),
                                  .unproven = arguments.Has("--unproven")};
  ASSIGN_OR_RETURN(options.since, TimeOf(context, "--since"));
  ASSIGN_OR_RETURN(const report::RecoverReport report,
                   history::Recover(context.connections(), options));
  if (report.problem().empty()) {
    context.Print(report,
                  "Continuity is intact, so there is nothing to recover. To compare the table with "
                  "Kafka, run walpost verify.\n");
    return absl::OkStatus();
  }
  Summary summary;
  summary.Text("problem", report.problem());
  summary.Text("since", report.since());
  summary.Always("rows checked", report.rows());
  summary.Always(report.dry_run() ? "would send" : "sent", report.sent());
  summary.Count("unproven, left out", report.unproven());
  summary.Count("superseded, left out", report.superseded());
  summary.Unsent(report.unsent(), ", left out");
  summary.Each(report.dry_run() ? "would" : "done", report.steps());
  summary.Text(report.dry_run() ? "needs --force" : "events may be lost", report.unrecoverable());
  if (!report.dry_run())
    summary.Text("gap", report.gap_filled() ? "filled" : "not shown to be filled");
  summary.Each("note", report.notes());
  context.Print(report, summary.ToString() +
                            (report.dry_run() ? "" : "Now start the relay with walpost run.\n"));
  return absl::OkStatus();
}

absl::Status Prune(Context& context) {
  const Arguments& arguments = context.arguments();
  if (!arguments.Has("--older-than")) {
    return ConfigError("say how old a row must be to go").Hint("Give --older-than, such as 7d.");
  }
  RETURN_IF_ERROR(RefuseEmpty(arguments, {"--archive-table", "--archive-file"}));
  retention::PruneOptions options{
      .archive = {arguments.Value("--archive-table"), arguments.Value("--archive-file"),
                  arguments.Values("--redact")},
      .dry_run = arguments.Has("--dry-run")};
  // A prune by hand must neither bypass the configured archive nor write to it in the clear.
  const RetentionConfig& retention = context.config().retention();
  retention::ArchiveOptions& archive = options.archive;
  if (!archive.any()) {
    archive.table = retention.archive_table();
    archive.file = retention.archive_file();
  }
  if (archive.any())
    archive.redact.insert(archive.redact.end(), retention.redact().begin(),
                          retention.redact().end());
  ASSIGN_OR_RETURN(options.older_than, arguments.Duration("--older-than", absl::ZeroDuration()));
  ASSIGN_OR_RETURN(options.unproven_before, TimeOf(context, "--unproven-before"));
  ASSIGN_OR_RETURN(const report::PruneReport report,
                   retention::Prune(context.connections(), options));
  const bool dry = report.dry_run();
  Summary summary;
  summary.Text("created before", report.cutoff());
  summary.Always(dry ? "would remove" : "removed", report.removed());
  summary.Count(dry ? "would archive" : "archived", report.archived());
  summary.Count("values redacted", report.values_redacted());
  summary.Count("of them unproven", report.unproven_removed());
  summary.Count("no receipt, kept", report.without_receipt());
  summary.Unsent(report.unsent(), ", kept");
  summary.Each(dry ? "would drop" : "dropped", report.partitions_dropped());
  summary.Each(dry ? "would create" : "created", report.partitions_created());
  summary.Each("note", report.notes());
  context.Print(report, summary.ToString());
  if (report.unredactable() == 0) return absl::OkStatus();
  return Failure("cannot redact %s of the payloads, so their rows were kept",
                 HumanCount(report.unredactable()))
      .Detail("Only a JSON object or array can be redacted.")
      .Hint("Delete those rows yourself, or prune them without an archive.");
}

}  // namespace

std::vector<Command> HistoryCommands() {
  return {
      {"verify",
       "Compare the table with Kafka, and report missing, different and repeated events",
       {"walpost verify --since 24h", "walpost verify --repair"},
       {kSince,
        {"--repair", "", "Send the missing events"},
        {"--unproven", "", "With --repair, also send those that are older than the receipts"},
        {"--receipts", "", "Only hold the ids against the receipts, and read no topic"}},
       Verify},
      {"trace",
       "Show where one event is in Kafka, or why it has not gone out",
       {"walpost trace 7f0c5b1e-3d52-4a8e-9c41-6b2f0d9e7a13"},
       {{"id", "ID", "The event's id, or TABLE/ID"}},
       Trace},
      {"replay",
       "Send delivered events again, from their rows",
       {"walpost replay --since 2026-03-10 --until 2026-03-11 --dry-run",
        "walpost replay --key order-1042", "walpost replay --all --to-topic orders.v2 --rate 5000"},
       {{"--all", "", "Every retained row"},
        kSince,
        {"--until", "TIME", "Only rows created before then"},
        {"--id", "ID", "Only this event: its id, or TABLE/ID", true},
        {"--key", "KEY", "Only events with this value in the key column", true},
        {"--to-topic", "TOPIC", "Send them here, in place of their own topics"},
        {"--rate", "N", "At most this many events a second"},
        {"--dry-run", "", "Only count them"}},
       Replay},
      {"recover",
       "After exit 3: send what is missing, and restore the slot",
       {"walpost recover --dry-run", "walpost recover", "walpost recover --new-cluster"},
       {{"--new-cluster", "", "This server replaces the old one, as after an upgrade or a dump"},
        kSince,
        {"--force", "", "Carry on although rows of the gap are gone"},
        {"--unproven", "", "Also send rows that are older than the receipts, and not in Kafka"},
        {"--dry-run", "", "Only say what would be done"}},
       Recover},
      {"prune",
       "Remove rows that are old and have a receipt",
       {"walpost prune --older-than 7d",
        "walpost prune --older-than 30d --archive-file outbox.jsonl --redact customer.email"},
       {{"--older-than", "DURATION", "How old a row must be, such as 7d"},
        {"--unproven-before", "TIME",
         "Also remove rows from before then for which no evidence is left"},
        {"--archive-table", "NAME", "First copy the rows to this table, created if need be"},
        {"--archive-file", "FILE", "First append the rows to this JSON Lines file"},
        {"--redact", "PATH", "Hide this field of the payload in the archive", true},
        {"--dry-run", "", "Only count them"}},
       Prune},
  };
}

}  // namespace walpost::cli
