#include "retention/prune.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/created_zone.h"
#include "postgres/errors.h"
#include "receipts/inquiry.h"
#include "retention/partitions.h"
#include "retention/prune_rule.h"

namespace walpost::retention {
namespace {

using postgres::Connection;
using receipts::Event;
using receipts::Fate;
using Doomed = DatePartitions::Doomed;

// Each drop holds up the outbox's writers for a moment.
constexpr size_t kDropsAtOnce = 10;
// For the command, whose memory nobody else has to share.
constexpr size_t kLargeBatch = 1'000'000;

// So that recover does not take these deletions for those of a gap's rows. Without the record it
// only asks for --force, so a failure to write it is none of prune's.
void RecordDeletions(Connections& connections, const relay::ControlState& control, uint64_t rows) {
  if (!control.checkpoint) return;
  ControlRecord record;
  Pruned& pruned = *record.mutable_pruned();
  pruned.set_deleted_rows(control.checkpoint->deleted_rows());
  pruned.set_rows(
      rows + (control.pruned.deleted_rows() == pruned.deleted_rows() ? control.pruned.rows() : 0));
  connections.Write(record).IgnoreError();
}

// One outbox's part of the work.
struct Table {
  DatePartitions partitions;
  Remover remover;
  int64_t unproven_before_us = INT64_MIN;  // As its created column reads.
  std::vector<Doomed> expired;             // Oldest first.
};

class Pruner {
 public:
  Pruner(Connections& connections, const PruneOptions& options, report::PruneReport& report)
      : connections_(connections), options_(options), report_(report) {}

  absl::Status Run(absl::Time cutoff);

 private:
  PruneRule RuleFor(const Table& table) const {
    return {table.unproven_before_us, vantage_->receipts_begin};
  }
  absl::Status Prepare(absl::Time cutoff);
  absl::Status TendPartitions(const Selection& selection, Table& table);
  // Gives each batch of the selections' rows to `use`, once their fates are known.
  absl::Status ForEachBatch(std::span<const Selection> selections, bool with_rows,
                            const std::function<absl::Status(receipts::Census&)>& use);
  absl::Status ChooseWholePartitions(Selection& selection, Table& table);
  absl::Status RemoveRows();
  absl::Status DropPartitions(Table& table);

  Connections& connections_;
  const PruneOptions& options_;
  report::PruneReport& report_;
  std::vector<Selection> selections_;
  std::deque<Table> tables_;  // One for each selection.
  std::unique_ptr<ArchiveFile> file_;
  std::optional<Connection> snapshot_;
  std::optional<receipts::Vantage> vantage_;
  bool searches_kafka_ = true;
  absl::Duration searching_;
};

absl::Status Pruner::TendPartitions(const Selection& selection, Table& table) {
  if (!selection.table.partitioned) return absl::OkStatus();
  ASSIGN_OR_RETURN(const DatePartitions::Layout layout, table.partitions.Inspect());
  if (layout == DatePartitions::Layout::kAnotherRoles) {
    report_.add_notes("Only the owner of table " + Quoted(selection.table.Display()) +
                      " can create and drop its partitions, so rows are deleted one by one.");
  }
  if (layout != DatePartitions::Layout::kOurs) return absl::OkStatus();
  if (const absl::Status closed = options_.dry_run ? absl::OkStatus() : table.partitions.Restrict();
      !closed.ok())
    report_.add_notes("A partition stays open for now: " + OneLine(closed));

  ASSIGN_OR_RETURN(const std::vector<Partition> coming, table.partitions.Coming());
  for (const Partition& partition : coming) {
    const absl::Status created =
        options_.dry_run ? absl::OkStatus() : table.partitions.Create(partition);
    if (created.ok()) {
      report_.add_partitions_created(partition.Display());
      continue;
    }
    if (Outage.Is(created)) return created;
    report_.add_notes(absl::StrFormat("Partition %s was not created: %s.%s",
                                      Quoted(partition.Display()), MessageOf(created),
                                      InUse.Is(created) ? " " + HintOf(created) : ""));
    // The next run goes on from the newest, so only rows in the default partition excuse a hole.
    if (postgres::SqlState(created) != "23514") break;
  }
  ASSIGN_OR_RETURN(std::vector<Partition> old, table.partitions.EndingBy(selection.until));
  for (Partition& partition : old) table.expired.push_back({std::move(partition)});
  return absl::OkStatus();
}

absl::Status Pruner::Prepare(absl::Time cutoff) {
  ASSIGN_OR_RETURN(selections_, SelectRows(connections_, {.until = cutoff}));
  ASSIGN_OR_RETURN(Connection* const postgres, connections_.Postgres());
  // At the usual cost the planner would read a small table whole for each batch of places.
  RETURN_IF_ERROR(postgres->Execute("SET random_page_cost = 0.01"));
  postgres->set_timeout(absl::Minutes(10));
  const ArchiveOptions& archive = options_.archive;
  absl::Status archiving;
  if (!archive.file.empty() && !options_.dry_run) {
    absl::StatusOr<std::unique_ptr<ArchiveFile>> file = ArchiveFile::Open(archive.file);
    archiving = file.status();
    if (file.ok()) file_ = *std::move(file);
  }
  for (const Selection& selection : selections_) {
    Table& table = tables_.emplace_back(
        Table{{*postgres, selection}, {connections_, selection, archive, file_.get(), report_}});
    // Partitions first, since writers need them even while nothing can be removed.
    RETURN_IF_ERROR(TendPartitions(selection, table));
    if (!options_.unproven_before) continue;
    ASSIGN_OR_RETURN(const absl::Time reading,
                     ReadingAt(connections_, selection.table,
                               *postgres::FindColumn(selection.shape, selection.created),
                               *options_.unproven_before));
    table.unproven_before_us = absl::ToUnixMicros(reading);
  }
  RETURN_IF_ERROR(archiving);
  for (Table& table : tables_) RETURN_IF_ERROR(table.remover.Prepare());
  return absl::OkStatus();
}

absl::Status Pruner::ForEachBatch(std::span<const Selection> selections, bool with_rows,
                                  const std::function<absl::Status(receipts::Census&)>& use) {
  using receipts::Inquiry;
  const bool routine = options_.routine != nullptr;
  receipts::Census::Options census_options{
      .batch = routine ? receipts::Census::kBoundedBatch : kLargeBatch,
      .for_kafka = searches_kafka_};
  if (with_rows) {
    census_options.extra = [&](const Selection& selection) {
      return tables_[&selection - selections.data()].remover.extra();
    };
  }
  receipts::Census census(connections_, *snapshot_, selections, vantage_->stream.control.orders,
                          std::move(census_options));
  while (true) {
    ASSIGN_OR_RETURN(const bool more, census.ReadNext());
    if (!more) return absl::OkStatus();
    const absl::Time began = MonotonicNow();
    RETURN_IF_ERROR(
        receipts::Inquire(connections_, *vantage_, census,
                          {.slot = routine ? Inquiry::Slot::kNever : Inquiry::Slot::kIfPossible,
                           .kafka = Inquiry::Kafka::kIfAllowed}));
    searching_ += MonotonicNow() - began;
    if (!options_.dry_run) {
      Sender sender(connections_);
      RETURN_IF_ERROR(receipts::RecordFindings(census.events(), sender));
    }
    RETURN_IF_ERROR(use(census));
  }
}

// Takes their rows out of the selection, which is then left with those to delete one by one.
absl::Status Pruner::ChooseWholePartitions(Selection& selection, Table& table) {
  std::vector<Doomed>& expired = table.expired;
  // Archived rows leave batch by batch, so that none is copied twice.
  if (expired.empty() || options_.archive.any()) return absl::OkStatus();
  Selection old = selection;
  old.where = table.partitions.RowsOf(
      {.from = expired.front().partition.from, .to = expired.back().partition.to});
  std::vector<uint64_t> removable(expired.size());
  std::vector<uint64_t> unproven(expired.size());
  RETURN_IF_ERROR(ForEachBatch({&old, 1}, false, [&](receipts::Census& census) {
    for (const Event& event : census.events().all()) {
      const auto own = std::ranges::upper_bound(
          expired, event.created_us, {}, [](const Doomed& one) { return one.partition.to_us; });
      if (own == expired.end() || event.created_us < own->partition.from_us) continue;
      removable[own - expired.begin()] += RuleFor(table).MayGo(event) ? 1 : 0;
      unproven[own - expired.begin()] += RuleFor(table).IsUnprovenButGoes(event) ? 1 : 0;
    }
    return absl::OkStatus();
  }));
  std::vector<Partition> runs;
  for (size_t i = 0; i < expired.size(); ++i) {
    const Partition& partition = expired[i].partition;
    ASSIGN_OR_RETURN(PartitionContents contents, ContentsOf(*snapshot_, partition));
    if (contents.rows != removable[i] || unproven[i] > 0) continue;
    expired[i].expected = std::move(contents);
    expired[i].dropped = options_.dry_run;
    if (runs.empty() || runs.back().to != partition.from) runs.push_back(partition);
    runs.back().to = partition.to;
  }
  for (const Partition& run : runs)
    absl::StrAppend(&selection.where, " AND NOT (", table.partitions.RowsOf(run), ")");
  return absl::OkStatus();
}

absl::Status Pruner::RemoveRows() {
  Table* last = nullptr;
  const auto remove = [&](const Event& event, const receipts::CensusRow& row) {
    Table& table = tables_[&row.selection - selections_.data()];
    if (Table* const before = std::exchange(last, &table); before != nullptr && before != last)
      RETURN_IF_ERROR(before->remover.Flush());
    if (!RuleFor(table).MayGo(event)) {
      report_.set_without_receipt(report_.without_receipt() + 1);
      return absl::OkStatus();
    }
    if (event.lacking()) report_.set_unproven_removed(report_.unproven_removed() + 1);
    return table.remover.Remove(row);
  };
  RETURN_IF_ERROR(ForEachBatch(selections_, true, [&](receipts::Census& census) {
    const auto wanted = [&](const Event& event) {
      return event.delivered() || event.fate == Fate::kLeftOut ||
             (event.lacking() && options_.unproven_before);
    };
    for (const Event& event : census.events().all()) {
      if (wanted(event)) continue;
      receipts::CountUnsent(event, *report_.mutable_unsent());
      if (event.lacking()) report_.set_without_receipt(report_.without_receipt() + 1);
    }
    return census.Revisit(wanted, remove);
  }));
  return last == nullptr ? absl::OkStatus() : last->remover.Flush();
}

absl::Status Pruner::DropPartitions(Table& table) {
  for (std::span<Doomed> rest = table.expired; !rest.empty();) {
    std::span<Doomed> some = rest.first(std::min(rest.size(), kDropsAtOnce));
    absl::Status status = options_.dry_run ? absl::OkStatus() : table.partitions.Drop(some);
    // One that is in use must not keep the others.
    if (!status.ok() && !Outage.Is(status) && some.size() > 1)
      status = table.partitions.Drop(some = some.first(1));
    if (Outage.Is(status)) return status;
    for (const auto& [partition, contents, dropped] : some) {
      if (dropped) {
        report_.add_partitions_dropped(partition.Display());
        report_.set_removed(report_.removed() + contents.rows);
      } else if (!options_.dry_run) {
        report_.add_notes(
            absl::StrFormat("Partition %s was kept: %s.", Quoted(partition.Display()),
                            status.ok() ? "it holds rows that cannot go yet" : MessageOf(status)));
      }
    }
    rest = rest.subspan(some.size());
  }
  return absl::OkStatus();
}

absl::Status Pruner::Run(absl::Time cutoff) {
  RETURN_IF_ERROR(Prepare(cutoff));
  ASSIGN_OR_RETURN(snapshot_, OpenSnapshot(connections_));
  ASSIGN_OR_RETURN(vantage_, receipts::Vantage::Take(connections_));
  // Until the gap is mended, the table's past is needed to judge it.
  if (ContinuityError.Is(vantage_->doubt)) return WithContext(vantage_->doubt, "refusing to prune");
  searches_kafka_ = options_.routine == nullptr || options_.routine->allows();
  for (size_t i = 0; i < tables_.size(); ++i)
    RETURN_IF_ERROR(ChooseWholePartitions(selections_[i], tables_[i]));
  const absl::Status removed = RemoveRows();
  if (options_.routine != nullptr && searches_kafka_) options_.routine->Spend(searching_);
  if (!options_.dry_run && !vantage_->polled && report_.removed() > 0)
    RecordDeletions(connections_, vantage_->stream.control, report_.removed());
  RETURN_IF_ERROR(removed);
  // Its locks would be in the way of dropping partitions.
  RETURN_IF_ERROR(snapshot_->Execute("COMMIT"));
  for (Table& table : tables_) RETURN_IF_ERROR(DropPartitions(table));
  if (options_.dry_run || !searches_kafka_) return absl::OkStatus();
  // Other finders' counts may include rows that have just gone.
  return receipts::ReportShortfall(connections_, "prune", report_.without_receipt(),
                                   report_.unproven_removed() > 0);
}

}  // namespace

absl::StatusOr<report::PruneReport> Prune(Connections& connections, const PruneOptions& options) {
  RETURN_IF_ERROR(CheckArchiveOptions(options.archive));
  ASSIGN_OR_RETURN(const absl::Time now, ServerNow(connections));
  const absl::Time cutoff = now - options.older_than;
  if (!options.dry_run) {
    ASSIGN_OR_RETURN(
        const postgres::Result locked,
        (*connections.Postgres())
            ->Query("SELECT pg_try_advisory_lock(hashtext('walpost prune'), hashtext($1))",
                    {connections.config().postgres().slot()}));
    if (!locked[0].Bool(0)) return InUse("another walpost is pruning this outbox");
  }
  report::PruneReport report;
  report.set_dry_run(options.dry_run);
  report.set_cutoff(HumanTime(cutoff));
  report.mutable_unsent();
  if (absl::Status status = Pruner(connections, options, report).Run(cutoff); !status.ok()) {
    if (report.removed() == 0 || options.dry_run) return status;
    return WithContext(status, "stopped with " + HumanCount(report.removed()) + " removed");
  }
  if (report.without_receipt() > 0) {
    report.add_notes("Rows that have no receipt were kept (" +
                     HumanCount(report.without_receipt()) + "); walpost verify names them.");
  }
  if (!options.archive.redact.empty() && report.archived() > 0 && report.values_redacted() == 0)
    report.add_notes("No payload had any of the paths to redact; check their spelling.");
  return report;
}

}  // namespace walpost::retention
