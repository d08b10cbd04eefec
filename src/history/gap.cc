#include "history/gap.h"

#include <algorithm>

#include "base/status.h"
#include "base/units.h"
#include "command/backlog.h"
#include "history/deletions.h"
#include "postgres/errors.h"
#include "receipts/courier.h"
#include "receipts/inquiry.h"
#include "relay/halt.h"

namespace walpost::history {
namespace {

using receipts::Event;
using receipts::Fate;

// A row that is older than the receipts may be of the gap, unless it was made this long before.
constexpr absl::Duration kLongestTransaction = absl::Hours(1);
constexpr absl::Duration kFarthestZone = absl::Hours(14);

class GapFiller {
 public:
  GapFiller(Connections& connections, postgres::Connection& snapshot,
            const std::vector<Selection>& selections, const Gap& gap, const RecoverOptions& options,
            report::RecoverReport& report)
      : connections_(connections),
        gap_(gap),
        options_(options),
        report_(report),
        census_(connections, snapshot, selections, gap.stream.control.orders, {.ordered = true}),
        courier_(connections, gap.stream.control.orders, gap.resume_at) {
    const int64_t time = gap.stream.control.checkpoint->last_delivered().commit_time_us();
    if (time != 0) last_delivery_ = absl::FromUnixMicros(time);
  }

  absl::Status Run();

 private:
  GapVerdict Judge(const Event& event) const {
    return JudgeGapEvent(event, last_delivery_, options_.unproven);
  }
  bool IsDue(const Event& event) const { return Judge(event) == GapVerdict::kDue; }
  bool IsInDoubt(const Event& event) const { return Judge(event) == GapVerdict::kInDoubt; }
  absl::Status ReadSlot(const std::function<absl::Status(const postgres::PeekedEvent&)>& visit);
  absl::Status Gather();
  absl::Status CheckIsWhole();
  absl::Status Send();

  Connections& connections_;
  const Gap& gap_;
  const RecoverOptions& options_;
  report::RecoverReport& report_;
  receipts::Census census_;
  receipts::Courier courier_;
  std::optional<absl::Time> last_delivery_;
  uint64_t due_ = 0;
};

// Reads what the slot that is to be replaced still holds, as far as it can be decoded.
absl::Status GapFiller::ReadSlot(
    const std::function<absl::Status(const postgres::PeekedEvent&)>& visit) {
  const std::optional<relay::SlotFacts>& slot = gap_.stream.server.slot;
  if (gap_.keeps_slot || !slot || !slot->invalidated.empty()) return absl::OkStatus();
  absl::Status visited;
  const absl::Status read =
      PeekSlot(connections_, gap_.stream, {.until = gap_.resume_at},
               [&](const postgres::PeekedEvent& event) { return (visited = visit(event)).ok(); });
  RETURN_IF_ERROR(visited);
  return IsUndecodable(read) ? absl::OkStatus()
                             : WithContext(read, "could not read what the slot still holds");
}

absl::Status GapFiller::Gather() {
  ASSIGN_OR_RETURN(receipts::Vantage vantage, receipts::Vantage::Take(connections_));
  vantage.passed |= !gap_.keeps_slot;
  RETURN_IF_ERROR(census_.ReadNext().status());
  RETURN_IF_ERROR(ReadSlot([&](const postgres::PeekedEvent& peeked) {
    if (relay::IsUndecided(peeked.fault)) return peeked.fault;
    if (peeked.record.receipt.identity == 0) return absl::OkStatus();
    Event* const own = census_.events().Find(peeked.record.receipt);
    (own != nullptr ? *own : census_.AddRowless(peeked.record, peeked.fault)).in_slot = true;
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(receipts::Inquire(connections_, vantage, census_, {.finds_reuse = true}));
  report_.set_rows(census_.rows());
  for (const Event& event : census_.events().all()) {
    receipts::CountUnsent(event, *report_.mutable_unsent());
    if (IsDue(event)) {
      ++due_;
    } else if (event.fate == Fate::kUnproven || IsInDoubt(event)) {
      report_.set_unproven(report_.unproven() + 1);
    } else if (event.fate == Fate::kMissing && event.superseded) {
      report_.set_superseded(report_.superseded() + 1);
    }
  }
  return absl::OkStatus();
}

absl::Status GapFiller::CheckIsWhole() {
  const std::span<const Event> events = census_.events().all();
  const bool retains_rows =
      !last_delivery_ || options_.since || std::ranges::any_of(events, [](const Event& event) {
        return event.delivered() && !event.rowless;
      });
  ASSIGN_OR_RETURN(const Deletions deletions, FindDeletions(connections_, gap_, retains_rows));
  report_.set_unrecoverable(deletions.signs);
  if (!deletions.blind_spot.empty() && deletions.signs.empty())
    report_.add_notes(deletions.blind_spot +
                      " If a row was deleted during the gap, its event is lost.");
  const auto in_doubt = std::ranges::count_if(events, std::bind_front(&GapFiller::IsInDoubt, this));
  report_.set_gap_filled(deletions.signs.empty() && deletions.blind_spot.empty() && in_doubt == 0 &&
                         report_.superseded() == 0);
  if (options_.force || options_.dry_run) return absl::OkStatus();
  if (!deletions.signs.empty()) {
    return Failure("the gap may not be filled from the table, so events may be lost")
        .Detail("%s The gap begins after %s.", deletions.signs,
                last_delivery_ ? HumanTime(*last_delivery_)
                               : Lsn{gap_.stream.control.checkpoint->position()}.ToString())
        .Hint("Restore the rows if you can. Else give --force to send what is left and carry on.");
  }
  if (in_doubt == 0) return absl::OkStatus();
  return Failure("cannot tell whether %s rows are of the gap", HumanCount(in_doubt))
      .Detail(
          "Neither a receipt nor Kafka shows that they were sent as they are, and their age does "
          "not settle it.")
      .Hint(
          "Run walpost recover --unproven to send them too. To leave them in the table, give "
          "--force.");
}

absl::Status GapFiller::Send() {
  const auto only_in_table = [&](const Event& event) { return IsDue(event) && !event.in_slot; };
  const auto send_row = [&](const Event&, const receipts::CensusRow& row) {
    return courier_.Send(row);
  };
  RETURN_IF_ERROR(receipts::RecordFindings(census_.events(), courier_.sender()));
  RETURN_IF_ERROR(ReadSlot([&](const postgres::PeekedEvent& peeked) {
    const Event* const own = census_.events().Find(peeked.record.receipt);
    // Without an id, an event can be neither sent nor told from its row, which is sent instead.
    if (own == nullptr || !IsDue(*own)) return absl::OkStatus();
    RETURN_IF_ERROR(census_.RevisitBefore(peeked.record, only_in_table, send_row));
    return courier_.Send(peeked, census_.selections().size() > 1);
  }));
  RETURN_IF_ERROR(census_.Revisit(only_in_table, send_row));
  RETURN_IF_ERROR(courier_.Flush());
  report::Unsent& unsent = *report_.mutable_unsent();
  unsent.set_parked(unsent.parked() + courier_.parked());
  unsent.set_skipped(unsent.skipped() + courier_.skipped());
  return absl::OkStatus();
}

absl::Status GapFiller::Run() {
  RETURN_IF_ERROR(Gather());
  RETURN_IF_ERROR(CheckIsWhole());
  if (!options_.dry_run) RETURN_IF_ERROR(Send());
  report_.set_sent(options_.dry_run ? due_ : courier_.sent());
  if (options_.dry_run || options_.since) return absl::OkStatus();
  const auto lacking = std::ranges::count_if(
      census_.events().all(), [&](const Event& event) { return event.lacking() && !IsDue(event); });
  return receipts::ReportShortfall(connections_, "verify", lacking, true);
}

}  // namespace

GapVerdict JudgeGapEvent(const Event& event, std::optional<absl::Time> last_delivery,
                         bool sends_unproven) {
  if (event.fate != Fate::kMissing && event.fate != Fate::kUnproven) return GapVerdict::kNotOfGap;
  if (event.in_slot) return GapVerdict::kDue;
  if (event.marked || event.superseded) return GapVerdict::kNotOfGap;
  if (sends_unproven || !last_delivery) return GapVerdict::kDue;
  if (event.maybe_edited) return GapVerdict::kInDoubt;
  if (event.fate == Fate::kMissing) return GapVerdict::kDue;
  if (event.created_us == outbox::Receipt::kUnknownTime) return GapVerdict::kInDoubt;
  const absl::Duration age = *last_delivery - absl::FromUnixMicros(event.created_us);
  const absl::Duration blur = event.zoneless ? kFarthestZone : absl::ZeroDuration();
  return age < -blur                         ? GapVerdict::kDue
         : age <= blur + kLongestTransaction ? GapVerdict::kInDoubt
                                             : GapVerdict::kNotOfGap;
}

bool IsUndecodable(const absl::Status& status) {
  return ContinuityError.Is(status) ||
         (Failure.Is(status) && postgres::SqlState(status) == "XX000");
}

absl::Status FillGap(Connections& connections, postgres::Connection& snapshot,
                     const std::vector<Selection>& selections, const Gap& gap,
                     const RecoverOptions& options, report::RecoverReport& report) {
  return GapFiller(connections, snapshot, selections, gap, options, report).Run();
}

}  // namespace walpost::history
