#include "history/replay.h"

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/progress_bar.h"
#include "kafka/sender.h"
#include "outbox/router.h"
#include "receipts/fingerprint.h"
#include "receipts/outstanding.h"
#include "setup/backfill.h"

namespace walpost::history {
namespace {

// Spaces events evenly. Time lost to a stall is not made up for with a burst.
class RateLimit {
 public:
  explicit RateLimit(uint64_t rate)
      : step_(rate == 0 ? absl::ZeroDuration() : absl::Seconds(1) / static_cast<double>(rate)) {}

  void Await(const StopFlag& stop) {
    if (step_ == absl::ZeroDuration()) return;
    const absl::Time now = MonotonicNow();
    if (next_ > now) stop.Sleep(next_ - now);
    next_ = std::max(next_, now - absl::Milliseconds(10)) + step_;
  }

 private:
  absl::Duration step_;
  absl::Time next_ = absl::InfinitePast();
};

absl::Status CheckOptions(const Config& config, const ReplayOptions& options) {
  const std::string& topic = options.to_topic;
  if (!topic.empty() && !outbox::IsLegalTopic(topic)) {
    return ConfigError("%s is not a legal topic name", Quoted(topic))
        .Detail("%s", outbox::kTopicRule);
  }
  if (topic == config.kafka().checkpoint_topic())
    return ConfigError("topic %s holds walpost's checkpoints, and takes no events", Quoted(topic));
  const RowFilter& filter = options.filter;
  if (filter.since && filter.until && *filter.since >= *filter.until) {
    return ConfigError("--since %s is not before --until %s", HumanTime(*filter.since),
                       HumanTime(*filter.until))
        .Hint("A duration counts back from now, so the longer one goes with --since.");
  }
  return absl::OkStatus();
}

absl::Status CheckIds(Connections& connections, postgres::Connection& snapshot,
                      const std::vector<std::string>& ids) {
  for (const std::string& id : ids) {
    ASSIGN_OR_RETURN(const std::vector<Selection> rows, SelectRows(connections, {.ids = {id}}));
    ASSIGN_OR_RETURN(const uint64_t count, CountRows(snapshot, rows));
    if (count > 0) continue;
    return Failure("no row has the id %s", Quoted(id))
        .Hint("Check the id. Only rows that are still in the table can be sent again.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<report::ReplayReport> Replay(Connections& connections,
                                            const ReplayOptions& options) {
  const Config& config = connections.config();
  const RowFilter& filter = options.filter;
  RETURN_IF_ERROR(CheckOptions(config, options));
  ASSIGN_OR_RETURN(const std::vector<Selection> selections, SelectRows(connections, filter));
  ASSIGN_OR_RETURN(postgres::Connection snapshot, OpenSnapshot(connections));
  RETURN_IF_ERROR(CheckIds(connections, snapshot, filter.ids));
  ASSIGN_OR_RETURN(const receipts::Outstanding outstanding,
                   receipts::Outstanding::Find(connections));
  // A copy in another topic cannot overtake what a gap has left unsent.
  if (options.to_topic.empty()) RETURN_IF_ERROR(outstanding.doubt());

  report::ReplayReport report;
  report.set_dry_run(options.dry_run);
  if (filter.since) report.set_since(HumanTime(*filter.since));
  if (filter.until) report.set_until(HumanTime(*filter.until));
  report::Unsent& unsent = *report.mutable_unsent();
  ASSIGN_OR_RETURN(const uint64_t total, CountRows(snapshot, selections));
  ProgressBar bar(options.dry_run ? "counting" : "replaying", total);
  kafka::Sender sender(config.kafka(), config.delivery().buffer(), connections.stop());
  RateLimit limit(options.rate);
  const std::string began = HumanTime(absl::Now());
  outbox::Record record;
  const auto send = [&](const SelectedRow& row) {
    bar.Add();
    const receipts::Outstanding::Reason reason = outstanding.Of(row);
    // Naming an event is how to send it once its fault is mended.
    const bool named = !filter.ids.empty() && outstanding.WasAtFault(row.record.id);
    if (reason != receipts::Outstanding::Reason::kNone && !named) {
      receipts::Count(reason, unsent);
      return absl::OkStatus();
    }
    report.set_events(report.events() + 1);
    if (options.dry_run) return absl::OkStatus();
    record = row.record;
    record.headers.push_back({receipts::kReplayHeader, began});
    if (!options.to_topic.empty()) {
      record.topic = options.to_topic;
      record.partition.reset();
    }
    limit.Await(connections.stop());
    return setup::SendRow(sender, record, row.fault);
  };
  absl::Status status;
  for (const Selection& selection : selections) {
    if (status.ok())
      status = ScanSelection(connections, snapshot, selection, {.ordered = !options.dry_run}, send);
  }
  if (status.ok()) status = sender.Flush();
  if (status.ok()) return report;
  return WithContext(status, "stopped with " + HumanCount(sender.delivered()) + " acknowledged");
}

}  // namespace walpost::history
