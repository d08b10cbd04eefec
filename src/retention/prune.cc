#include "retention/prune.h"

#include <algorithm>
#include <list>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/progress_bar.h"
#include "postgres/errors.h"
#include "receipts/outstanding.h"
#include "retention/partitions.h"

namespace walpost::retention {
namespace {

using postgres::Connection;

// Prunes one table.
class Pruner {
 public:
  Pruner(Connections& connections, Connection& postgres, const Selection& selection,
         const PruneOptions& options, report::PruneReport& report)
      : connections_(connections),
        selection_(selection),
        options_(options),
        report_(report),
        partitions_(postgres, selection),
        remover_(connections, selection, options.archive, report) {}

  // Creates the coming partitions, and finds those that are old enough to go.
  absl::Status TendPartitions(absl::Time cutoff);
  absl::Status Remove();

 private:
  struct Expired {
    Partition partition;
    PartitionContents contents;  // What is to be dropped with it.
    bool whole = false;
  };

  absl::Status CheckProof(const receipts::Outstanding& outstanding) const;
  absl::Status RemoveRows();
  // Gives the condition for the rows that are left to be deleted one by one.
  absl::StatusOr<std::string> ChooseWholePartitions(Connection& snapshot,
                                                    const receipts::Outstanding& outstanding,
                                                    ProgressBar& bar);
  absl::Status DropPartitions();

  Connections& connections_;
  const Selection& selection_;
  const PruneOptions& options_;
  report::PruneReport& report_;
  DatePartitions partitions_;
  Remover remover_;
  std::vector<Expired> expired_;
};

absl::Status Pruner::Remove() {
  RETURN_IF_ERROR(remover_.Prepare());
  RETURN_IF_ERROR(RemoveRows());
  return DropPartitions();
}

// Whether a row that is not outstanding is thereby known to be delivered.
absl::Status Pruner::CheckProof(const receipts::Outstanding& outstanding) const {
  RETURN_IF_ERROR(outstanding.doubt());
  if (outstanding.any_nameless()) {
    return Failure("an event that cannot be sent has no id to know its row by")
        .Hint("walpost status or walpost quarantine list names it. Deal with it first.");
  }
  const Standing& standing = outstanding.standing();
  if (!standing.server.slot) return absl::OkStatus();
  const Checkpoint checkpoint = standing.control.checkpoint.value_or(Checkpoint());
  if (std::ranges::count(checkpoint.origin().tables(), selection_.table.oid,
                         &Membership::table_oid) > 0) {
    return absl::OkStatus();
  }
  return Failure("no checkpoint shows that table %s has been relayed",
                 Quoted(selection_.table.Display()))
      .Hint("Run the relay first, then walpost verify.");
}

absl::Status Pruner::TendPartitions(absl::Time cutoff) {
  ASSIGN_OR_RETURN(const DatePartitions::Layout layout, partitions_.Inspect());
  if (layout == DatePartitions::Layout::kAnotherRoles) {
    report_.add_notes("Only the owner of table " + Quoted(selection_.table.Display()) +
                      " can create and drop its partitions, so rows are deleted one by one.");
  }
  if (layout != DatePartitions::Layout::kOurs) return absl::OkStatus();
  if (const absl::Status closed = options_.dry_run ? absl::OkStatus() : partitions_.Restrict();
      !closed.ok())
    report_.add_notes("A partition stays open for now: " + OneLine(closed));
  ASSIGN_OR_RETURN(const std::vector<Partition> coming, partitions_.Coming());
  for (const Partition& partition : coming) {
    const absl::Status created =
        options_.dry_run ? absl::OkStatus() : partitions_.Create(partition);
    if (created.ok()) {
      report_.add_partitions_created(partition.Display());
      continue;
    }
    if (Outage.Is(created)) return created;
    report_.add_notes(absl::StrFormat("Partition %s was not created: %s.",
                                      Quoted(partition.Display()), MessageOf(created)));
    // The next run goes on from the newest, so only rows in the default partition excuse a hole.
    if (postgres::SqlState(created) != "23514") break;
  }
  ASSIGN_OR_RETURN(std::vector<Partition> old, partitions_.EndingBy(cutoff));
  for (Partition& partition : old) expired_.push_back({std::move(partition)});
  return absl::OkStatus();
}

absl::StatusOr<std::string> Pruner::ChooseWholePartitions(Connection& snapshot,
                                                          const receipts::Outstanding& outstanding,
                                                          ProgressBar& bar) {
  std::string rest = "true";
  // Archived rows leave batch by batch, so that none is copied twice.
  if (options_.archive.any()) return rest;
  for (Expired& expired : expired_) {
    const std::string rows = partitions_.RowsOf(expired.partition);
    uint64_t delivered = 0;
    RETURN_IF_ERROR(ScanSelection(
        connections_, snapshot, selection_, {.where = rows, .ordered = false},
        [&](const SelectedRow& row) {
          bar.Add();
          if (outstanding.Of(row) == receipts::Outstanding::Reason::kNone && row.fault.ok())
            ++delivered;
          return absl::OkStatus();
        }));
    ASSIGN_OR_RETURN(PartitionContents contents, ContentsOf(snapshot, expired.partition));
    if (contents.rows != delivered) continue;
    expired.contents = std::move(contents);
    expired.whole = true;
    absl::StrAppend(&rest, " AND NOT (", rows, ")");
  }
  return rest;
}

absl::Status Pruner::RemoveRows() {
  ASSIGN_OR_RETURN(Connection snapshot, OpenSnapshot(connections_));
  ASSIGN_OR_RETURN(const uint64_t total, CountRows(snapshot, {selection_}));
  // Finding what is outstanding decodes the whole backlog of a relay that is paused or halted.
  if (total == 0 && options_.routine) return absl::OkStatus();
  ASSIGN_OR_RETURN(const receipts::Outstanding outstanding,
                   receipts::Outstanding::Find(connections_));
  RETURN_IF_ERROR(
      WithContext(CheckProof(outstanding), "refusing to prune rows that may be undelivered"));
  ProgressBar bar("pruning " + selection_.table.Display(), total);
  ASSIGN_OR_RETURN(const std::string rest, ChooseWholePartitions(snapshot, outstanding, bar));
  uint64_t undeliverable = 0;
  const auto remove = [&](const SelectedRow& row) {
    bar.Add();
    const receipts::Outstanding::Reason reason = outstanding.Of(row);
    if (reason == receipts::Outstanding::Reason::kNone && row.fault.ok())
      return remover_.Remove(row);
    if (reason == receipts::Outstanding::Reason::kNone) ++undeliverable;
    receipts::Count(reason, *report_.mutable_unsent());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ScanSelection(connections_, snapshot, selection_,
                                {.where = rest, .ordered = false, .extra = remover_.extra()},
                                remove));
  if (undeliverable > 0) {
    report_.add_notes("Rows that cannot be sent as they are were kept (" +
                      HumanCount(undeliverable) + "); walpost verify names them.");
  }
  RETURN_IF_ERROR(remover_.Flush());
  // Its locks would be in the way of dropping partitions.
  return snapshot.Execute("COMMIT");
}

absl::Status Pruner::DropPartitions() {
  for (const auto& [partition, contents, whole] : expired_) {
    const absl::StatusOr<bool> dropped =
        options_.dry_run ? whole : partitions_.Drop(partition, contents);
    if (dropped.value_or(false)) {
      report_.add_partitions_dropped(partition.Display());
      report_.set_removed(report_.removed() + contents.rows);
    } else if (Outage.Is(dropped.status())) {
      return dropped.status();
    } else if (!options_.dry_run) {
      report_.add_notes(absl::StrFormat(
          "Partition %s was kept: %s.", Quoted(partition.Display()),
          dropped.ok() ? "it holds rows that cannot go yet" : MessageOf(dropped.status())));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<report::PruneReport> Prune(Connections& connections, const PruneOptions& options) {
  RETURN_IF_ERROR(CheckArchiveOptions(options.archive));
  ASSIGN_OR_RETURN(const absl::Time now, ServerNow(connections));
  const absl::Time cutoff = now - options.older_than;
  ASSIGN_OR_RETURN(const std::vector<Selection> selections,
                   SelectRows(connections, {.until = cutoff}));
  ASSIGN_OR_RETURN(Connection* const postgres, connections.Postgres());
  if (!options.dry_run) {
    ASSIGN_OR_RETURN(const postgres::Result locked,
                     postgres->Query("SELECT pg_try_advisory_lock(hashtext('walpost prune'), "
                                     "hashtext($1))",
                                     {connections.config().postgres().slot()}));
    if (!locked[0].Bool(0)) return InUse("another walpost is pruning this outbox");
  }
  // At the usual cost the planner would read a small table whole for each batch of places.
  RETURN_IF_ERROR(postgres->Execute("SET random_page_cost = 0.01"));
  postgres->set_timeout(absl::Minutes(10));

  report::PruneReport report;
  report.set_dry_run(options.dry_run);
  report.set_cutoff(HumanTime(cutoff));
  report.mutable_unsent();
  // Partitions first, since writers need them even while nothing can be removed.
  std::list<Pruner> pruners;
  for (const Selection& selection : selections) {
    RETURN_IF_ERROR(pruners.emplace_back(connections, *postgres, selection, options, report)
                        .TendPartitions(cutoff));
  }
  for (Pruner& pruner : pruners) {
    absl::Status status = pruner.Remove();
    if (status.ok()) continue;
    if (report.removed() == 0 || options.dry_run) return status;
    return WithContext(status, "stopped with " + HumanCount(report.removed()) + " removed");
  }
  if (!options.archive.redact.empty() && report.archived() > 0 && report.values_redacted() == 0)
    report.add_notes("No payload had any of the paths to redact; check their spelling.");
  return report;
}

}  // namespace walpost::retention
