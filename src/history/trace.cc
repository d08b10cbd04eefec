#include "history/trace.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/backlog.h"
#include "config/control.h"
#include "kafka/history.h"
#include "outbox/event_name.h"
#include "quarantine/tables.h"
#include "receipts/inquiry.h"

namespace walpost::history {
namespace {

using receipts::Fate;

// How long after a row's creation its record is looked for in partitions other than its key's.
constexpr absl::Duration kWindow = absl::Minutes(10);

// Looks for one row's first record.
class RecordSearch {
 public:
  RecordSearch(kafka::History history, receipts::Fingerprinter fingerprinter,
               const outbox::Record& record, std::optional<absl::Time> created,
               report::TraceReport& report)
      : history_(std::move(history)),
        fingerprinter_(std::move(fingerprinter)),
        record_(record),
        wanted_(fingerprinter_.Of(record)),
        created_(created),
        report_(report) {}

  absl::Status Run(bool may_be_elsewhere) {
    // Where it should be: in its key's partition, from when its row was created.
    RETURN_IF_ERROR(Search(created_.value_or(absl::InfinitePast()), absl::InfiniteFuture(), true));
    // Clocks can differ, and a topic can gain partitions.
    if (report_.has_offset() || !created_ || !may_be_elsewhere) return absl::OkStatus();
    RETURN_IF_ERROR(Search(absl::InfinitePast(), *created_, true));
    return report_.has_offset() ? absl::OkStatus()
                                : Search(*created_ - kWindow, *created_ + kWindow, false);
  }

 private:
  absl::Status Search(absl::Time since, absl::Time until, bool own_partition);

  kafka::History history_;
  receipts::Fingerprinter fingerprinter_;
  const outbox::Record& record_;
  const receipts::Fingerprint wanted_;
  const std::optional<absl::Time> created_;
  report::TraceReport& report_;
};

absl::Status RecordSearch::Search(absl::Time since, absl::Time until, bool own_partition) {
  ASSIGN_OR_RETURN(std::vector<kafka::Range> ranges,
                   history_.Ranges(std::string(record_.topic), since));
  if (const std::optional<int> own = kafka::PartitionOf(record_, ranges.size());
      own && own_partition)
    ranges = {ranges[*own]};
  ProgressBar bar("searching Kafka", 0);
  return history_.Read(ranges, [&](size_t index, const kafka::Reader::Message& message) {
    bar.Add();
    if (report_.has_offset() && !report_.different()) return false;
    const absl::Time stamped = absl::FromUnixMillis(message.record.timestamp_ms);
    const receipts::Fingerprint print = fingerprinter_.Of(message.record);
    const bool same = print.sealed || print.content == wanted_.content;
    if (print.identity != wanted_.identity || (!same && !print.has_id)) return stamped < until;
    report_.set_partition(ranges[index].partition);
    report_.set_offset(message.offset);
    report_.set_timestamp(HumanTime(stamped));
    report_.set_different(!same);
    if (created_)
      report_.set_delay_seconds(std::max(0.0, absl::ToDoubleSeconds(stamped - *created_)));
    return !same;
  });
}

// The state and the reason for an event whose record was not found.
std::pair<std::string, std::string> Explain(Fate fate, const receipts::Vantage& vantage,
                                            std::string_view table, std::string_view id) {
  const StreamFacts& stream = vantage.stream;
  const relay::Orders& orders = stream.control.orders;
  const std::string doubt = vantage.doubt.ok() ? "" : OneLine(vantage.doubt);
  switch (fate) {
    case Fate::kDelivered:
      return {"delivered", "It has a receipt, though its record cannot be read back."};
    case Fate::kRedirected:
      return {"delivered", "It was sent from quarantine to another topic."};
    case Fate::kSkipped:
      for (auto [at, end] = orders.skips.equal_range(id); at != end; ++at) {
        const SkipOrder& order = at->second.order;
        if (order.table().empty() || order.table() == table)
          return {"skipped",
                  absl::StrFormat("%s ordered it skipped: %s", order.by(), order.reason())};
      }
      return {"skipped", "An operator gave it up."};
    case Fate::kFiltered:
      return {"left_out", "The configuration drops it."};
    case Fate::kLeftOut:
      return {"left_out", "It is older than the slot, and was left out at set-up."};
    case Fate::kParked:
      return {"parked", "It is in quarantine; see walpost quarantine show."};
    case Fate::kInFlight:
      return {"in_flight", orders.pause ? "The relay is paused; see walpost resume."
                           : stream.server.slot && stream.server.slot->holder_pid == 0
                               ? "It waits in the slot, and no relay is running."
                               : "The relay has yet to send it; see walpost status."};
    case Fate::kUnproven:
      return {"unproven", doubt.empty()
                              ? "It is older than the receipts, and no record of it was found."
                              : doubt};
    default:
      return {"missing",
              doubt.empty() ? "The relay is past it; walpost verify --repair sends it." : doubt};
  }
}

absl::Status Follow(Connections& connections, const receipts::Vantage& vantage,
                    const receipts::Event& event, const receipts::CensusRow& row,
                    report::TraceReport& report) {
  const Config& config = connections.config();
  report.set_id(Printable(row.record.id));
  report.set_table(row.selection.table.Display());
  report.set_topic(Printable(row.record.topic));
  report.set_row(std::string(row.extra[0].bytes));
  std::optional<absl::Time> created;
  if (event.created_us != outbox::Receipt::kUnknownTime)
    created = absl::FromUnixMicros(event.created_us);
  if (created) report.set_created(HumanTime(*created));
  if (!event.faulty && !event.filtered && config::SendsToKafka(config)) {
    ASSIGN_OR_RETURN(kafka::History history,
                     kafka::History::Open(config.kafka(), connections.stop()));
    ASSIGN_OR_RETURN(auto fingerprinter, receipts::Fingerprinter::Create(config));
    RETURN_IF_ERROR(
        RecordSearch(std::move(history), std::move(fingerprinter), row.record, created, report)
            .Run(event.fate == Fate::kDelivered || event.lacking()));
  }
  // A record with other contents may be another event's, unless this one has a receipt.
  if (report.different() && !event.delivered() && event.fate != Fate::kUnproven) {
    report.clear_partition();
    report.clear_offset();
    report.clear_timestamp();
    report.clear_delay_seconds();
    report.clear_different();
  }
  auto [state, reason] = Explain(event.fate, vantage, row.record.table, row.record.id);
  if (event.faulty && (event.lacking() || event.fate == Fate::kInFlight))
    std::tie(state, reason) = std::pair("undeliverable", OneLine(row.fault));
  report.set_state(report.has_offset() ? "delivered" : state);
  if (!report.has_offset()) report.set_reason(reason);
  return absl::OkStatus();
}

// An event can be on its way although its row was deleted, or never was.
absl::Status FollowRowless(Connections& connections, const receipts::Vantage& vantage,
                           const std::string& typed, report::TraceReport& report) {
  const auto conclude = [&](Fate fate, std::string_view table, std::string_view id) {
    if (!outbox::NamesEvent(typed, table, id)) return false;
    const auto [state, reason] = Explain(fate, vantage, table, id);
    report.set_id(Printable(id));
    report.set_table(Printable(table));
    report.set_state(state);
    report.set_reason(reason);
    return true;
  };
  if (!vantage.polled && !vantage.passed) {
    RETURN_IF_ERROR(PeekSlot(connections, vantage.stream, {.until = vantage.end},
                             [&](const postgres::PeekedEvent& event) {
                               return !conclude(Fate::kInFlight, event.record.table,
                                                event.record.id);
                             }));
  }
  RETURN_IF_ERROR(quarantine::ForEachParked(
      **connections.Postgres(), connections.config(),
      [&](const relay::ParkedEvent& event) { conclude(Fate::kParked, event.table, event.id); }));
  for (const auto& [id, skip] : vantage.stream.control.orders.skips) {
    if (report.state().empty()) conclude(Fate::kSkipped, skip.order.table(), id);
  }
  if (!report.state().empty()) return absl::OkStatus();
  return Failure("no event has the id %s", Quoted(typed))
      .Detail("No row has it, and it is not waiting to be sent.")
      .Hint("Check the id. Once an event's row is deleted, nothing tells where to look.");
}

}  // namespace

absl::StatusOr<report::TraceReport> Trace(Connections& connections, const std::string& id) {
  ASSIGN_OR_RETURN(const std::vector<Selection> selections, SelectRows(connections, {.ids = {id}}));
  ASSIGN_OR_RETURN(postgres::Connection snapshot, OpenSnapshot(connections));
  ASSIGN_OR_RETURN(const bool has_row, HasOneOwner(snapshot, selections, id));
  ASSIGN_OR_RETURN(receipts::Vantage vantage, receipts::Vantage::Take(connections));
  report::TraceReport report;
  if (!has_row) {
    RETURN_IF_ERROR(FollowRowless(connections, vantage, id, report));
    return report;
  }
  const auto as_json = [&](const Selection& selection) {
    return std::vector{selection.RowAsJson(connections.config().outbox().columns().payload())};
  };
  receipts::Census census(connections, snapshot, selections, vantage.stream.control.orders,
                          {.for_kafka = false, .extra = as_json});
  RETURN_IF_ERROR(census.ReadNext().status());
  RETURN_IF_ERROR(receipts::Inquire(connections, vantage, census, {}));
  RETURN_IF_ERROR(census.Revisit([&](const receipts::Event&) { return report.state().empty(); },
                                 [&](const receipts::Event& event, const receipts::CensusRow& row) {
                                   return Follow(connections, vantage, event, row, report);
                                 }));
  return report;
}

}  // namespace walpost::history
