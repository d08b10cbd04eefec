#include "history/verify.h"

#include <glog/logging.h>

#include <array>
#include <set>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "config/control.h"
#include "postgres/quote.h"
#include "receipts/courier.h"
#include "receipts/inquiry.h"

namespace walpost::history {
namespace {

using receipts::Event;
using receipts::Fate;

constexpr uint64_t kListedOfEachKind = 100;
constexpr size_t kKeysInHint = 10;
constexpr size_t kIdsInBatch = 1'000'000;

enum class Finding : uint8_t { kNone, kRepeated, kDifferent, kMissing, kUnproven };
constexpr std::array kNames = {"", "repeated", "different", "missing", "unproven"};

Finding FindingOf(const Event& event, absl::Time receipts_begin) {
  if (event.fate == Fate::kDelivered) {
    if (!event.found) {
      // A receipt holds, unless the topic has lost no record and yet does not have this one.
      return event.other_content ? Finding::kDifferent
             : event.absent      ? Finding::kMissing
                                 : Finding::kNone;
    }
    return !event.same_headers ? Finding::kDifferent
           : event.copies > 1  ? Finding::kRepeated
                               : Finding::kNone;
  }
  if (!event.lacking()) return Finding::kNone;
  // Unless receipts show that it is another event, the row may just have been edited.
  if (event.other_content &&
      (!receipts::IsWithinReceipts(event, receipts_begin) || event.maybe_edited))
    return Finding::kDifferent;
  return event.fate == Fate::kUnproven ? Finding::kUnproven : Finding::kMissing;
}

class Verifier {
 public:
  Verifier(Connections& connections, const VerifyOptions& options, receipts::Vantage vantage)
      : connections_(connections),
        options_(options),
        vantage_(std::move(vantage)),
        courier_(connections, vantage_.stream.control.orders) {}

  absl::Status Run(postgres::Connection& snapshot, const std::vector<Selection>& selections);
  const report::VerifyReport& report() const { return report_; }
  absl::Status Judge() const;

 private:
  bool Repairs(Finding finding) const {
    return options_.repair &&
           (finding == Finding::kMissing || (finding == Finding::kUnproven && options_.unproven));
  }
  bool reads_kafka() const {
    return !options_.receipts_only && config::SendsToKafka(connections_.config());
  }
  uint64_t& CountOf(Finding finding) { return counts_.at(static_cast<size_t>(finding)); }
  void Count(const Event& event);
  absl::Status Attend(const Event& event, const receipts::CensusRow& row);

  Connections& connections_;
  const VerifyOptions& options_;
  receipts::Vantage vantage_;
  receipts::Courier courier_;
  report::VerifyReport report_;
  std::array<uint64_t, kNames.size()> counts_{};
  std::array<uint64_t, kNames.size()> listed_{};
  std::array<uint64_t, kNames.size()> mended_{};
  uint64_t superseded_ = 0;
  std::set<std::string> superseded_keys_;
};

void Verifier::Count(const Event& event) {
  if (event.fate == Fate::kFiltered) return;
  report_.set_rows(report_.rows() + 1);
  const Finding finding = FindingOf(event, vantage_.receipts_begin);
  ++CountOf(finding);
  receipts::CountUnsent(event, *report_.mutable_unsent());
  if (!event.delivered() || finding > Finding::kRepeated) return;
  report_.set_delivered(report_.delivered() + 1);
  if (!event.found && reads_kafka()) report_.set_too_old(report_.too_old() + 1);
}

absl::Status Verifier::Attend(const Event& event, const receipts::CensusRow& row) {
  const Finding finding = FindingOf(event, vantage_.receipts_begin);
  const auto kind = static_cast<size_t>(finding);
  if (listed_.at(kind)++ < kListedOfEachKind) {
    report::VerifyReport::Finding& listed = *report_.add_findings();
    listed.set_kind(kNames.at(kind));
    listed.set_id(Printable(row.record.id));
    listed.set_table(row.selection.table.Display());
    listed.set_topic(Printable(row.record.topic));
    listed.set_copies(event.copies);
  }
  if (!Repairs(finding)) return absl::OkStatus();
  if (event.superseded) {
    ++superseded_;
    if (superseded_keys_.size() < kKeysInHint) superseded_keys_.emplace(row.extra[0].bytes);
    return absl::OkStatus();
  }
  absl::Status sent = courier_.Send(row);
  if (sent.ok()) ++mended_.at(kind);
  if (!Undeliverable.Is(sent) || !courier_.usable()) return sent;
  // It stays missing, and must not keep the others so.
  LOG(WARNING) << OneLine(sent);
  return absl::OkStatus();
}

absl::Status Verifier::Run(postgres::Connection& snapshot,
                           const std::vector<Selection>& selections) {
  using Kafka = receipts::Inquiry::Kafka;
  if (options_.since) report_.set_since(HumanTime(*options_.since));
  report_.set_problem(MessageOf(vantage_.doubt));
  report_.mutable_unsent();
  const auto key_column = [&](const Selection& selection) -> std::vector<std::string> {
    if (!options_.repair) return {};
    const outbox::Column* const key =
        postgres::FindColumn(selection.shape, connections_.config().outbox().columns().key());
    return {key == nullptr ? "NULL" : postgres::Identifier(key->name)};
  };
  receipts::Census census(connections_, snapshot, selections, vantage_.stream.control.orders,
                          {.batch = options_.receipts_only ? kIdsInBatch : SIZE_MAX,
                           .ordered = options_.repair,
                           .ids_only = options_.receipts_only,
                           .extra = key_column});
  while (true) {
    ASSIGN_OR_RETURN(const bool more, census.ReadNext());
    if (!more) break;
    RETURN_IF_ERROR(receipts::Inquire(connections_, vantage_, census,
                                      {.kafka = Kafka::kForAll, .finds_reuse = options_.repair}));
    if (!options_.receipts_only)
      RETURN_IF_ERROR(receipts::RecordFindings(census.events(), courier_.sender()));
    for (const Event& event : census.events().all()) Count(event);
    const auto wanted = [&](const Event& event) {
      const Finding finding = FindingOf(event, vantage_.receipts_begin);
      return finding != Finding::kNone &&
             (Repairs(finding) || listed_.at(static_cast<size_t>(finding)) < kListedOfEachKind);
    };
    RETURN_IF_ERROR(census.Revisit(wanted, std::bind_front(&Verifier::Attend, this)));
  }
  RETURN_IF_ERROR(courier_.Flush());
  report_.set_repeated(CountOf(Finding::kRepeated));
  report_.set_different(CountOf(Finding::kDifferent));
  report_.set_missing(CountOf(Finding::kMissing));
  report_.set_unproven(CountOf(Finding::kUnproven));
  report_.set_repaired(courier_.sent());
  report_.mutable_unsent()->set_parked(report_.unsent().parked() + courier_.parked());
  for (size_t kind = 0; kind < counts_.size(); ++kind) counts_.at(kind) -= mended_.at(kind);
  const uint64_t lacking = CountOf(Finding::kMissing) + CountOf(Finding::kUnproven);
  if (options_.since && lacking == 0) return absl::OkStatus();
  return receipts::ReportShortfall(connections_, "verify", lacking, !options_.since);
}

absl::Status Verifier::Judge() const {
  const auto left = [&](Finding finding) { return counts_.at(static_cast<size_t>(finding)); };
  if (superseded_ > 0) {
    std::string keys;
    for (const std::string& key : superseded_keys_) keys += " --key " + ShellWord(key);
    return Failure(
               "%s of the table's events were not sent, since later ones of their keys are in a "
               "compacted topic",
               HumanCount(superseded_))
        .Detail("Each would become its key's newest value.")
        .Hint(
            "Run walpost replay%s to send those keys' rows in order. If a key's newest row has "
            "been deleted, skip its events instead.",
            keys);
  }
  if (left(Finding::kMissing) > 0) {
    return Failure("%s %s of the table's events",
                   !reads_kafka() ? "there is no receipt for" : "Kafka lacks",
                   HumanCount(left(Finding::kMissing)))
        .Hint("Run walpost %s to send them.",
              ContinuityError.Is(vantage_.doubt) ? "recover" : "verify --repair");
  }
  if (left(Finding::kUnproven) > 0) {
    return Failure("nothing shows whether %s of the table's events were sent",
                   HumanCount(left(Finding::kUnproven)))
        .Detail("They are older than the receipts%s.",
                !reads_kafka() ? "" : ", and Kafka does not have them")
        .Hint("%s",
              options_.receipts_only && config::SendsToKafka(connections_.config())
                  ? "Run walpost verify, which looks for them in Kafka."
                  : "Run walpost verify --repair --unproven to send them. If they were sent long "
                    "ago, "
                    "leave them out with --since, or remove them with prune's --unproven-before.");
  }
  if (left(Finding::kDifferent) > 0) {
    return Failure("Kafka has %s of the table's events with other contents",
                   HumanCount(left(Finding::kDifferent)))
        .Detail("The rows or the configuration changed after they were sent, or ids were reused.")
        .Hint("walpost replay --id ID sends a row as it is now.");
  }
  return vantage_.doubt;
}

}  // namespace

absl::StatusOr<report::VerifyReport> Verify(Connections& connections, const VerifyOptions& options,
                                            absl::Status& verdict) {
  // Two repairs at once would both send the same rows.
  if (options.repair) RETURN_IF_ERROR(connections.LockSlot());
  ASSIGN_OR_RETURN(const std::vector<Selection> selections,
                   SelectRows(connections, {.since = options.since}));
  ASSIGN_OR_RETURN(postgres::Connection snapshot, OpenSnapshot(connections));
  ASSIGN_OR_RETURN(receipts::Vantage vantage, receipts::Vantage::Take(connections));
  if (ConfigError.Is(vantage.doubt)) return vantage.doubt;
  Verifier verifier(connections, options, std::move(vantage));
  RETURN_IF_ERROR(verifier.Run(snapshot, selections));
  verdict = verifier.Judge();
  return verifier.report();
}

}  // namespace walpost::history
