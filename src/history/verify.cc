#include "history/verify.h"

#include <glog/logging.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "kafka/sender.h"
#include "receipts/reconciliation.h"
#include "setup/backfill.h"

namespace walpost::history {
namespace {

using Kind = receipts::Discrepancy::Kind;

constexpr uint64_t kListedOfEachKind = 100;

void Note(const receipts::Discrepancy& found, report::VerifyReport& report) {
  const auto list = [&](const char* kind, uint64_t count) {
    if (count < kListedOfEachKind) {
      report::VerifyReport::Finding& finding = *report.add_findings();
      finding.set_kind(kind);
      finding.set_id(Printable(found.row.record.id));
      finding.set_table(found.selection.table.Display());
      finding.set_topic(Printable(found.row.record.topic));
      finding.set_copies(found.copies);
    }
    return count + 1;
  };
  if (found.kind != Kind::kRepeated) report.set_delivered(report.delivered() - 1);
  switch (found.kind) {
    case Kind::kRepeated:
      return report.set_repeated(list("repeated", report.repeated()));
    case Kind::kOtherHeaders:
    case Kind::kOtherContent:
      return report.set_different(list("different", report.different()));
    case Kind::kMissing:
      return report.set_missing(list("missing", report.missing()));
    case Kind::kTooOld:
      return report.set_too_old(report.too_old() + 1);
    case Kind::kOutstanding:
      return receipts::Count(found.reason, *report.mutable_unsent());
  }
}

absl::Status Judge(const report::VerifyReport& report, const absl::Status& doubt) {
  if (const uint64_t missing = report.missing() - report.repaired(); missing > 0) {
    return Failure("Kafka lacks %s of the table's events", HumanCount(missing))
        .Hint("Run walpost %s to send them.",
              ContinuityError.Is(doubt) ? "recover" : "verify --repair");
  }
  if (report.different() > 0) {
    return Failure("Kafka has %s of the table's events with other contents",
                   HumanCount(report.different()))
        .Detail("The rows or the configuration changed after they were sent, or ids were reused.")
        .Hint("walpost replay --id ID sends a row as it is now.");
  }
  return doubt;
}

}  // namespace

absl::StatusOr<report::VerifyReport> Verify(Connections& connections, const VerifyOptions& options,
                                            absl::Status& verdict) {
  const Config& config = connections.config();
  // Two repairs at once would both send the same rows.
  if (options.repair) RETURN_IF_ERROR(connections.LockSlot());
  ASSIGN_OR_RETURN(const std::vector<Selection> selections,
                   SelectRows(connections, {.since = options.since}));
  ASSIGN_OR_RETURN(postgres::Connection snapshot, OpenSnapshot(connections));
  ASSIGN_OR_RETURN(const receipts::Outstanding outstanding,
                   receipts::Outstanding::Find(connections));
  if (ConfigError.Is(outstanding.doubt())) return outstanding.doubt();
  receipts::Reconciliation reconciliation(connections, snapshot, selections, outstanding);
  RETURN_IF_ERROR(reconciliation.Compare());

  report::VerifyReport report;
  if (options.since) report.set_since(HumanTime(*options.since));
  report.set_problem(MessageOf(outstanding.doubt()));
  report.set_rows(reconciliation.rows());
  report.set_delivered(reconciliation.rows());
  report.mutable_unsent();
  kafka::Sender sender(config.kafka(), config.delivery().buffer(), connections.stop());
  RETURN_IF_ERROR(
      reconciliation.ForEachDiscrepancy(options.repair, [&](const receipts::Discrepancy& found) {
        Note(found, report);
        if (!options.repair || found.kind != Kind::kMissing) return absl::OkStatus();
        absl::Status sent = setup::SendRow(sender, found.row.record, found.row.fault);
        if (!Undeliverable.Is(sent) || sender.failed()) return sent;
        // It stays missing, and must not keep the others so.
        LOG(WARNING) << MessageOf(sent);
        return absl::OkStatus();
      }));
  RETURN_IF_ERROR(sender.Flush());
  report.set_repaired(sender.delivered());
  verdict = Judge(report, outstanding.doubt());
  return report;
}

}  // namespace walpost::history
