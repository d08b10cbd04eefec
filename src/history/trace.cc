#include "history/trace.h"

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/progress_bar.h"
#include "kafka/history.h"
#include "receipts/fingerprint.h"
#include "receipts/horizon.h"
#include "receipts/outstanding.h"

namespace walpost::history {
namespace {

using Reason = receipts::Outstanding::Reason;

// How long after a row's creation its record is looked for in partitions other than its key's.
constexpr absl::Duration kWindow = absl::Minutes(10);

// Works while the scan shows it the row, whose record it needs.
class Tracer {
 public:
  Tracer(Connections& connections, report::TraceReport& report)
      : connections_(connections), report_(report) {}

  absl::Status Follow(const SelectedRow& row);
  // False if the event is not outstanding.
  bool Explain(const receipts::Outstanding& outstanding, Reason reason);

 private:
  absl::Status Search(std::span<const kafka::Range> ranges, absl::Time until);
  absl::Status SearchNear(const SelectedRow& row);
  absl::StatusOr<bool> SearchFar(const SelectedRow& row);
  void Conclude(const char* state, const std::string& reason) {
    report_.set_state(state);
    report_.set_reason(reason);
  }

  Connections& connections_;
  report::TraceReport& report_;
  std::optional<kafka::History> history_;
  std::optional<receipts::Fingerprinter> fingerprinter_;
  receipts::Fingerprint wanted_;
  std::optional<absl::Time> created_;
  std::vector<receipts::Horizon> horizons_;
};

absl::Status Tracer::Search(std::span<const kafka::Range> ranges, absl::Time until) {
  ProgressBar bar("searching Kafka", 0);
  return history_->Read(ranges, [&](size_t index, const kafka::Reader::Message& message) {
    bar.Add();
    const absl::Time stamped = absl::FromUnixMillis(message.record.timestamp_ms);
    if (ranges[index].from == ranges[index].first) horizons_[ranges[index].partition].See(stamped);
    if (report_.has_offset() && !report_.different()) return false;
    const receipts::Fingerprint print = fingerprinter_->Of(message.record);
    const bool same = print.sealed || print.content == wanted_.content;
    if (print.identity != wanted_.identity || (!same && !print.has_id)) return stamped < until;
    report_.set_partition(ranges[index].partition);
    report_.set_offset(message.offset);
    report_.set_timestamp(HumanTime(stamped));
    report_.set_different(!same);
    if (created_)
      report_.set_delay_seconds(std::max(0.0, absl::ToDoubleSeconds(stamped - *created_)));
    Conclude("delivered", "");
    return !same;
  });
}

// Where it should be: in its key's partition, from when its row was created.
absl::Status Tracer::SearchNear(const SelectedRow& row) {
  ASSIGN_OR_RETURN(const std::vector<kafka::Range> ranges,
                   history_->Ranges(report_.topic(), created_.value_or(absl::InfinitePast())));
  horizons_.assign(ranges.size(), {});
  const std::optional<int> own = kafka::PartitionOf(row.record, ranges.size());
  return Search(own ? std::span(ranges).subspan(*own, 1) : std::span(ranges),
                absl::InfiniteFuture());
}

// Clocks can differ, and a topic can gain partitions. Gives whether the record may have expired.
absl::StatusOr<bool> Tracer::SearchFar(const SelectedRow& row) {
  ASSIGN_OR_RETURN(const std::vector<kafka::Range> ranges,
                   history_->Ranges(report_.topic(), absl::InfinitePast()));
  horizons_.assign(ranges.size(), {});
  for (const kafka::Range& range : ranges) horizons_[range.partition].truncated = range.first > 0;
  const std::optional<int> own = kafka::PartitionOf(row.record, ranges.size());
  // This reads one record of each, for the horizons.
  RETURN_IF_ERROR(Search(ranges, absl::InfinitePast()));
  if (own) RETURN_IF_ERROR(Search(std::span(ranges).subspan(*own, 1), absl::InfiniteFuture()));
  if (created_ && !report_.has_offset()) {
    ASSIGN_OR_RETURN(std::vector<kafka::Range> window,
                     history_->Ranges(report_.topic(), *created_ - kWindow));
    window.resize(ranges.size());
    RETURN_IF_ERROR(Search(window, *created_ + kWindow));
  }
  if (receipts::MayHaveExpired(row.record, {created_}, horizons_)) return true;
  return ranges.empty() ? false : history_->IsCompacted(report_.topic());
}

bool Tracer::Explain(const receipts::Outstanding& outstanding, Reason reason) {
  const Standing& standing = outstanding.standing();
  const relay::Orders& orders = standing.control.orders;
  if (reason == Reason::kSkipped) {
    const SkipOrder& order = orders.skips.at(report_.id());
    Conclude("skipped", absl::StrFormat("%s ordered it skipped: %s", order.by(), order.reason()));
  } else if (reason == Reason::kParked) {
    Conclude("parked", "It is in quarantine; see walpost quarantine show.");
  } else if (reason == Reason::kInFlight) {
    const bool idle = standing.server.slot && standing.server.slot->holder_pid == 0;
    Conclude("in_flight", orders.pause ? "The relay is paused; see walpost resume."
                          : idle       ? "It waits in the slot, and no relay is running."
                                       : "The relay has yet to send it; see walpost status.");
  }
  return reason != Reason::kNone;
}

absl::Status Tracer::Follow(const SelectedRow& row) {
  const Config& config = connections_.config();
  report_.set_id(std::string(row.record.id));
  report_.set_topic(Printable(row.record.topic));
  report_.set_row(std::string(row.extra[0].bytes));
  created_ = row.created;
  if (created_) report_.set_created(HumanTime(*created_));
  ASSIGN_OR_RETURN(history_, kafka::History::Open(config.kafka(), connections_.stop()));
  ASSIGN_OR_RETURN(fingerprinter_, receipts::Fingerprinter::Create(config));
  wanted_ = fingerprinter_->Of(row.record);
  if (row.fault.ok()) RETURN_IF_ERROR(SearchNear(row));
  if (report_.has_offset()) return absl::OkStatus();

  ASSIGN_OR_RETURN(const receipts::Outstanding outstanding,
                   receipts::Outstanding::Find(connections_));
  const Reason reason = outstanding.Of(row);
  if (!row.fault.ok() && (reason == Reason::kNone || reason == Reason::kInFlight)) {
    Conclude("undeliverable", OneLine(row.fault));
    return absl::OkStatus();
  }
  if (Explain(outstanding, reason)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool expired, SearchFar(row));
  if (report_.has_offset()) return absl::OkStatus();
  if (!outstanding.doubt().ok()) {
    Conclude(expired ? "too_old" : "missing", OneLine(outstanding.doubt()));
  } else if (expired) {
    Conclude("too_old", "The relay is past it, and Kafka no longer keeps all records of its age.");
  } else {
    Conclude("missing", "The relay is past it; walpost verify --repair sends it.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<report::TraceReport> Trace(Connections& connections, const std::string& id) {
  ASSIGN_OR_RETURN(const std::vector<Selection> selections, SelectRows(connections, {.ids = {id}}));
  ASSIGN_OR_RETURN(postgres::Connection snapshot, OpenSnapshot(connections));
  report::TraceReport report;
  Tracer tracer(connections, report);
  for (const Selection& selection : selections) {
    const std::string json = selection.RowAsJson(connections.config().outbox().columns().payload());
    RETURN_IF_ERROR(ScanSelection(connections, snapshot, selection,
                                  {.ordered = false, .extra = {json}}, [&](const SelectedRow& row) {
                                    if (!report.table().empty()) return absl::OkStatus();
                                    report.set_table(selection.table.Display());
                                    return tracer.Follow(row);
                                  }));
  }
  if (!report.table().empty()) return report;

  // An event can be on its way although its row was deleted, or never was.
  report.set_id(id);
  ASSIGN_OR_RETURN(const receipts::Outstanding outstanding,
                   receipts::Outstanding::Find(connections));
  if (tracer.Explain(outstanding, outstanding.Of(id))) return report;
  return Failure("no event has the id %s", Quoted(id))
      .Detail("No row that the configuration sends has it, and it is not waiting to be sent.")
      .Hint("Check the id. Once an event's row is deleted, nothing tells where to look in Kafka.");
}

}  // namespace walpost::history
