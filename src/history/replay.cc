#include "history/replay.h"

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/progress_bar.h"
#include "quarantine/tables.h"
#include "receipts/fingerprint.h"
#include "receipts/inquiry.h"

namespace walpost::history {
namespace {

using receipts::Fate;

constexpr size_t kRowsInBatch = 1'000'000;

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

absl::Status CheckOptions(const Connections& connections, const ReplayOptions& options) {
  if (!options.to_topic.empty())
    RETURN_IF_ERROR(connections.topic_rules().CheckTyped(options.to_topic));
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
    ASSIGN_OR_RETURN(const bool found, HasOneOwner(snapshot, rows, id));
    if (found) continue;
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
  RETURN_IF_ERROR(CheckOptions(connections, options));
  ASSIGN_OR_RETURN(const std::vector<Selection> selections, SelectRows(connections, filter));
  ASSIGN_OR_RETURN(postgres::Connection snapshot, OpenSnapshot(connections));
  RETURN_IF_ERROR(CheckIds(connections, snapshot, filter.ids));
  ASSIGN_OR_RETURN(receipts::Vantage vantage, receipts::Vantage::Take(connections));
  // A copy in another topic cannot overtake what a gap has left unsent.
  if (options.to_topic.empty()) RETURN_IF_ERROR(vantage.doubt);
  absl::flat_hash_set<std::string> at_fault;
  if (!filter.ids.empty()) {
    RETURN_IF_ERROR(quarantine::ForEachParked(**connections.Postgres(), config,
                                              [&](const relay::ParkedEvent& parked) {
                                                if (!parked.problem.empty())
                                                  at_fault.insert(parked.id);
                                              }));
  }

  report::ReplayReport report;
  report.set_dry_run(options.dry_run);
  if (filter.since) report.set_since(HumanTime(*filter.since));
  if (filter.until) report.set_until(HumanTime(*filter.until));
  report::Unsent& unsent = *report.mutable_unsent();
  ASSIGN_OR_RETURN(const uint64_t total, CountRows(snapshot, selections));
  ProgressBar bar(options.dry_run ? "counting" : "replaying", total);
  Sender sender(connections);
  RateLimit limit(options.rate);
  const std::string began = HumanTime(absl::Now());
  outbox::Record record;
  const auto send = [&](const receipts::Event& event, const receipts::CensusRow& row) {
    bar.Add();
    // Naming an event is how to send it once its fault is mended.
    const bool held = (event.fate == Fate::kSkipped && filter.ids.empty()) ||
                      event.fate == Fate::kInFlight ||
                      (event.fate == Fate::kParked && !at_fault.contains(ToAbsl(row.record.id)));
    if (held) {
      receipts::CountUnsent(event, unsent);
      return absl::OkStatus();
    }
    report.set_events(report.events() + 1);
    if (options.dry_run) return absl::OkStatus();
    if (!row.fault.ok()) {
      RETURN_IF_ERROR(sender.Flush());
      return WithContext(row.fault, "cannot send event " + Quoted(row.record.id));
    }
    record = row.record;
    record.headers.push_back({receipts::kReplayHeader, began});
    if (event.delivered() || !options.to_topic.empty()) record.receipt = {};
    if (!options.to_topic.empty()) {
      record.topic = options.to_topic;
      record.partition.reset();
    }
    limit.Await(connections.stop());
    return sender.Send(record);
  };
  receipts::Census census(connections, snapshot, selections, vantage.stream.control.orders,
                          {.batch = kRowsInBatch, .ordered = !options.dry_run, .for_kafka = false});
  const auto send_all = [&]() -> absl::Status {
    while (true) {
      ASSIGN_OR_RETURN(const bool more, census.ReadNext());
      if (!more) return absl::OkStatus();
      RETURN_IF_ERROR(receipts::Inquire(connections, vantage, census, {}));
      RETURN_IF_ERROR(
          census.Revisit([](const receipts::Event& event) { return !event.filtered; }, send));
    }
  };
  absl::Status status = send_all();
  if (status.ok()) status = sender.Flush();
  if (status.ok()) return report;
  return WithContext(status, "stopped with " + HumanCount(sender.delivered()) + " acknowledged");
}

}  // namespace walpost::history
