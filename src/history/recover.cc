#include "history/recover.h"

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "kafka/sender.h"
#include "receipts/reconciliation.h"
#include "relay/continuity.h"
#include "relay/overlap.h"
#include "setup/backfill.h"
#include "setup/scripts.h"

namespace walpost::history {
namespace {

using Kind = receipts::Discrepancy::Kind;
using postgres::Connection;

// A relay whose server writes anything checkpoints every second.
constexpr absl::Duration kWatchTime = absl::Milliseconds(2500);
// A relay that its supervisor keeps restarting holds the slot for a moment each time.
constexpr absl::Duration kSlotPatience = absl::Seconds(3);
// A row that Kafka may have expired is sent all the same, unless its transaction began this long
// before the gap.
constexpr absl::Duration kLongestTransaction = absl::Hours(1);

constexpr const char* kDeletedRows = R"sql(
SELECT coalesce(sum(pg_stat_get_tuples_deleted(relid)), 0)
FROM (SELECT $1::oid UNION SELECT relid::oid FROM pg_partition_tree($1::oid)) tree(relid))sql";

absl::Status Diagnose(const Standing& standing) {
  const relay::ServerFacts& server = standing.server;
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   relay::JudgeContinuity(server, standing.control.checkpoint));
  // A live relay may have delivered past the end that we read.
  if (server.slot->holder_pid == 0) {
    RETURN_IF_ERROR(relay::Overlap(server.slot->confirmed, checkpoint.last_delivered(), false)
                        .CheckWalEnd(server.wal_end));
  }
  return server.setup;
}

class Recovery {
 public:
  Recovery(Connections& connections, const RecoverOptions& options)
      : connections_(connections), options_(options) {}

  absl::StatusOr<report::RecoverReport> Run();

 private:
  const Config& config() const { return connections_.config(); }
  const std::string& slot() const { return config().postgres().slot(); }
  // When the last event before the gap was committed.
  std::optional<absl::Time> last_delivery() const {
    const int64_t time = stored_.last_delivered().commit_time_us();
    return time == 0 ? std::nullopt : std::optional(absl::FromUnixMicros(time));
  }

  absl::Status CheckOwnership(const relay::ServerFacts& server);
  absl::Status CheckNobodyWrote();
  absl::Status RecordGap();
  absl::Status Publish();
  absl::Status Fill(Connection& snapshot);
  absl::StatusOr<std::string> WhyUnrecoverable(Connection& snapshot,
                                               const receipts::Reconciliation& reconciliation);
  absl::Status ReplaceSlot(setup::PendingSlot& pending);
  absl::Status Resume();
  absl::Status OnceSlotIsFree(const std::function<absl::Status()>& step);

  Connections& connections_;
  const RecoverOptions& options_;
  Connection* postgres_ = nullptr;
  std::vector<Selection> selections_;
  Checkpoint stored_;
  absl::Time stored_at_;
  bool from_elsewhere_ = false;  // Another server, or another stream, wrote the checkpoint.
  bool keeps_slot_ = false;
  relay::ServerFacts published_;  // Once the publication is in order.
  Lsn resume_at_;
  report::RecoverReport report_;
};

absl::StatusOr<report::RecoverReport> Recovery::Run() {
  ASSIGN_OR_RETURN(postgres_, connections_.Postgres());
  if (!options_.dry_run) RETURN_IF_ERROR(connections_.LockSlot());
  ASSIGN_OR_RETURN(const Standing standing, connections_.ReadStanding());
  report_.set_dry_run(options_.dry_run);
  report_.mutable_unsent();
  absl::Status broken = Diagnose(standing);
  if (broken.ok()) broken = receipts::CheckQuarantineKept(connections_, standing.control);
  if (broken.ok()) return report_;
  if (!ContinuityError.Is(broken)) return broken;
  report_.set_problem(MessageOf(broken));
  if (options_.since) report_.set_since(HumanTime(*options_.since));

  stored_ = standing.control.checkpoint.value_or(relay::CheckpointAtSlot(standing.server));
  stored_at_ = standing.control.checkpoint_time;
  keeps_slot_ = receipts::OnlySlotMoved(standing);
  ASSIGN_OR_RETURN(selections_, SelectRows(connections_, {.since = options_.since}));
  RETURN_IF_ERROR(CheckOwnership(standing.server));
  RETURN_IF_ERROR(RecordGap());
  RETURN_IF_ERROR(Publish());
  if (!keeps_slot_) {
    report_.add_steps((standing.server.slot ? "replace" : "create") +
                      (" replication slot " + slot()));
  }
  report_.add_steps("write checkpoint " + config().name());

  if (keeps_slot_ || options_.dry_run) {
    ASSIGN_OR_RETURN(Connection snapshot, OpenSnapshot(connections_));
    RETURN_IF_ERROR(Fill(snapshot));
    if (options_.dry_run) return report_;
    resume_at_ = standing.server.slot->confirmed;
  } else {
    ASSIGN_OR_RETURN(setup::PendingSlot pending,
                     setup::PendingSlot::Create(connections_, standing.server.slot.has_value()));
    RETURN_IF_ERROR(Fill(pending.snapshot()));
    RETURN_IF_ERROR(ReplaceSlot(pending));
  }
  RETURN_IF_ERROR(Resume());
  return report_;
}

absl::Status Recovery::OnceSlotIsFree(const std::function<absl::Status()>& step) {
  const absl::Time deadline = MonotonicNow() + kSlotPatience;
  while (true) {
    absl::Status status = step();
    if (!InUse.Is(status) || MonotonicNow() > deadline) return status;
    if (!connections_.stop().Sleep(absl::Milliseconds(100))) return Outage("interrupted");
  }
}

absl::Status Recovery::CheckOwnership(const relay::ServerFacts& server) {
  const Origin& ours = server.origin;
  const Origin& theirs = stored_.origin();
  const bool same_system = theirs.system_id() == ours.system_id();
  const bool same_stream =
      same_system && theirs.database() == ours.database() && theirs.slot() == ours.slot();
  from_elsewhere_ = !same_stream || theirs.timeline() != ours.timeline();
  if (!same_stream && !options_.new_cluster) return relay::JudgeHistory(server, stored_).status();
  if (options_.dry_run) return absl::OkStatus();
  RETURN_IF_ERROR(OnceSlotIsFree([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const postgres::Result held,
                     postgres_->Query("SELECT slot_name, active_pid FROM pg_replication_slots "
                                      "WHERE active AND slot_name IN ($1, $2)",
                                      {slot(), same_system ? theirs.slot() : slot()}));
    if (held.empty()) return absl::OkStatus();
    return InUse("a live relay is using checkpoint %s", Quoted(config().name()))
        .Detail("Server process %s streams from slot %s.", held[0].View(1), Quoted(held[0].View(0)))
        .Hint("Stop that relay and its standbys, or give this one a name of its own.");
  }));
  if (from_elsewhere_ && !connections_.stop().Sleep(kWatchTime)) return Outage("interrupted");
  return CheckNobodyWrote();
}

// A relay on another server shows only by what it writes.
absl::Status Recovery::CheckNobodyWrote() {
  if (!from_elsewhere_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Standing now, connections_.ReadStanding());
  if (now.control.checkpoint_time == stored_at_) return absl::OkStatus();
  return InUse("a live relay is writing checkpoint %s", Quoted(config().name()))
      .Detail("It streams from slot %s of database %s on system %d, timeline %d.",
              Quoted(stored_.origin().slot()), Quoted(stored_.origin().database()),
              stored_.origin().system_id(), stored_.origin().timeline())
      .Hint("Stop that relay and its standbys, or give this one a name of its own.");
}

// The steps that follow remove the signs of most breaks, though not of a foreign checkpoint or of
// a slot that stays ahead.
absl::Status Recovery::RecordGap() {
  if (options_.dry_run || from_elsewhere_ || keeps_slot_ || !stored_.gap().empty())
    return absl::OkStatus();
  stored_.set_gap(report_.problem());
  return OnceSlotIsFree(
      [&] { return connections_.RewriteCheckpoint([&](const Standing&) { return stored_; }); });
}

absl::Status Recovery::Publish() {
  const std::string& name = config().postgres().publication();
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections_.Mapper());
  std::vector<postgres::OutboxTable> tables;
  for (const Selection& selection : selections_) {
    RETURN_IF_ERROR(postgres::CheckStreamedColumns(*postgres_, selection.table, name, *mapper));
    tables.push_back(selection.table);
  }
  ASSIGN_OR_RETURN(const postgres::Result found,
                   postgres_->Query("SELECT FROM pg_publication WHERE pubname = $1", {name}));
  const std::string sql = setup::PublishSql(config(), !found.empty(), tables);
  if (!sql.empty()) {
    const std::string step = (found.empty() ? "create publication " : "extend publication ") + name;
    report_.add_steps(step);
    if (options_.dry_run) return absl::OkStatus();
    const absl::Status done = config().postgres().create_publication()
                                  ? postgres_->Execute(sql)
                                  : ConfigError("postgres.create_publication is false");
    if (!done.ok()) {
      return Error(WithContext(done, "could not " + step))
          .Hint("Have the table's owner run this, then run walpost recover again: %s", sql);
    }
  }
  ASSIGN_OR_RETURN(published_, connections_.Inspect());
  return published_.setup;
}

// Nothing records what the gap held, so this looks for signs that the table is not all of it.
absl::StatusOr<std::string> Recovery::WhyUnrecoverable(
    Connection& snapshot, const receipts::Reconciliation& reconciliation) {
  if (!config().outbox().message_prefix().empty() || selections_.empty())
    return "Events that were written as logical messages have no rows.";
  uint64_t deleted = 0;
  bool retains_rows = reconciliation.rows_found() > 0;
  for (const Selection& selection : selections_) {
    ASSIGN_OR_RETURN(const postgres::Result count,
                     postgres_->Query(kDeletedRows, {absl::StrCat(selection.table.oid)}));
    deleted += count[0].Int(0);
    if (retains_rows || !options_.since) continue;
    ASSIGN_OR_RETURN(
        const postgres::Result older,
        snapshot.Query("SELECT" +
                       postgres::ScanSource(selection.table, "NOT (" + selection.where + ")") +
                       " LIMIT 1"));
    retains_rows = !older.empty();
  }
  if (last_delivery() && !retains_rows) {
    return "No row is both in the table and in Kafka, so the table does not seem to retain rows.";
  }
  const uint64_t rowless = reconciliation.records_written() - reconciliation.rows_found();
  if (deleted <= rowless) {
    if (deleted > 0) report_.add_notes("If a row was deleted during the gap, its event is lost.");
    return "";
  }
  return absl::StrFormat(
      "The table does not retain all rows: %s were deleted, and Kafka accounts for %s of them.",
      HumanCount(deleted), HumanCount(rowless));
}

absl::Status Recovery::Fill(Connection& snapshot) {
  ASSIGN_OR_RETURN(const receipts::Outstanding outstanding,
                   keeps_slot_ ? receipts::Outstanding::Find(connections_)
                               : receipts::Outstanding::WithoutSlot(connections_));
  receipts::Reconciliation reconciliation(
      connections_, snapshot, selections_, outstanding,
      last_delivery().value_or(absl::InfinitePast()) - kLongestTransaction);
  RETURN_IF_ERROR(reconciliation.Compare());
  report_.set_rows(reconciliation.rows());
  ASSIGN_OR_RETURN(*report_.mutable_unrecoverable(), WhyUnrecoverable(snapshot, reconciliation));
  if (!report_.unrecoverable().empty() && !options_.force && !options_.dry_run) {
    return Failure("the gap cannot be filled from the table, so events may be lost")
        .Detail("%s The gap begins after %s.", report_.unrecoverable(),
                last_delivery() ? HumanTime(*last_delivery()) : Lsn{stored_.position()}.ToString())
        .Hint("Restore the rows if you can. Else give --force to send what is left and carry on.");
  }
  if (report_.unrecoverable().empty() && (*connections_.Mapper())->wants_messages())
    report_.add_notes("If any events were written as logical messages, those of the gap are lost.");

  kafka::Sender sender(config().kafka(), config().delivery().buffer(), connections_.stop());
  RETURN_IF_ERROR(reconciliation.ForEachDiscrepancy(true, [&](const receipts::Discrepancy& found) {
    receipts::Count(found.reason, *report_.mutable_unsent());
    const bool too_old = found.kind == Kind::kTooOld && (found.settled || found.row.marked);
    if (too_old) report_.set_too_old(report_.too_old() + 1);
    // After a restore, a sequence gives new events the ids of old ones: hence other content too.
    const bool lacking = found.kind == Kind::kMissing || found.kind == Kind::kTooOld ||
                         (found.kind == Kind::kOtherContent && !found.settled);
    if (!lacking || too_old || found.row.marked) return absl::OkStatus();
    report_.set_sent(report_.sent() + 1);
    return options_.dry_run ? absl::OkStatus()
                            : setup::SendRow(sender, found.row.record, found.row.fault);
  }));
  RETURN_IF_ERROR(sender.Flush());
  return options_.dry_run ? absl::OkStatus() : CheckNobodyWrote();
}

absl::Status Recovery::ReplaceSlot(setup::PendingSlot& pending) {
  RETURN_IF_ERROR(OnceSlotIsFree([&] {
    return postgres_->Execute(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1",
        {slot()});
  }));
  resume_at_ = pending.start();
  return pending.Keep(connections_);
}

absl::Status Recovery::Resume() {
  // What is still parked must go on blocking its keys, even if quarantine has been turned off.
  ASSIGN_OR_RETURN(const uint64_t parked, quarantine::CountParked(*postgres_, config()));
  ASSIGN_OR_RETURN(const Lsn mark, quarantine::ReadParkedMark(*postgres_, config()));
  ASSIGN_OR_RETURN(postgres::Replication replication,
                   postgres::Replication::Open(config().postgres(), connections_.stop()));
  return OnceSlotIsFree([&]() -> absl::Status {
    RETURN_IF_ERROR(replication.EnableFailover(slot()));
    return connections_.RewriteCheckpoint([&](const Standing&) {
      // As things stood before the rows were read, so that any change since shows as a new break.
      Checkpoint resumed = relay::CheckpointAtSlot(published_);
      resumed.set_position(resume_at_.value);
      if (parked > 0) resumed.set_parked_lsn(mark.value);
      return resumed;
    });
  });
}

}  // namespace

absl::StatusOr<report::RecoverReport> Recover(Connections& connections,
                                              const RecoverOptions& options) {
  if (connections.config().source() == Config::POLL) {
    return ConfigError("a poller has no slot to recover")
        .Hint("walpost verify --repair sends the rows that Kafka lacks.");
  }
  return Recovery(connections, options).Run();
}

}  // namespace walpost::history
