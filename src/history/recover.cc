#include "history/recover.h"

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "command/backlog.h"
#include "command/selection.h"
#include "coverage/relations.h"
#include "history/gap.h"
#include "postgres/inspect.h"
#include "quarantine/tables.h"
#include "receipts/vantage.h"
#include "relay/continuity.h"
#include "relay/overlap.h"
#include "setup/pending_slot.h"
#include "setup/scripts.h"

namespace walpost::history {
namespace {

using postgres::Connection;

// A relay whose server writes anything checkpoints every second.
constexpr absl::Duration kWatchTime = absl::Milliseconds(2500);
// A relay that its supervisor keeps restarting holds the slot for a moment each time.
constexpr absl::Duration kSlotPatience = absl::Seconds(3);

absl::Status Diagnose(const StreamFacts& stream) {
  const relay::ServerFacts& server = stream.server;
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   relay::JudgeContinuity(server, stream.control.checkpoint));
  // A live relay may have delivered past the end that we read.
  if (server.slot->holder_pid == 0) {
    RETURN_IF_ERROR(relay::Overlap(server.slot->confirmed, checkpoint.last_delivered(), false)
                        .CheckWalEnd(server.wal_end));
  }
  return server.setup;
}

// Some breaks show only when the slot is decoded, such as a publication that is younger than it.
absl::Status TryDecoding(Connections& connections, const StreamFacts& stream) {
  if (stream.server.slot->holder_pid != 0) return absl::OkStatus();
  absl::Status read =
      PeekBacklog(connections, stream, stream.server.wal_end, absl::InfiniteDuration(),
                  [](const postgres::PeekedEvent&) { return true; });
  return ContinuityError.Is(read) || connections.stop().raised() ? read : absl::OkStatus();
}

class Recovery {
 public:
  Recovery(Connections& connections, const RecoverOptions& options)
      : connections_(connections), options_(options) {}

  absl::StatusOr<report::RecoverReport> Run();

 private:
  const Config& config() const { return connections_.config(); }
  const std::string& slot() const { return config().postgres().slot(); }

  absl::Status CheckOwnership(const relay::ServerFacts& server);
  absl::Status CheckNobodyWrote();
  absl::Status RecordGap();
  absl::Status Publish();
  absl::Status Fill(Connection& snapshot, Lsn resume_at);
  absl::Status ReplaceSlot(setup::PendingSlot& pending);
  absl::Status StoreRoster(int64_t receipts_since_us);
  absl::Status Resume();
  absl::Status OnceSlotIsFree(const std::function<absl::Status()>& step);

  Connections& connections_;
  const RecoverOptions& options_;
  Connection* postgres_ = nullptr;
  std::vector<Selection> selections_;
  Gap gap_;
  Checkpoint stored_;
  relay::ServerFacts published_;  // Once the publication is in order.
  report::RecoverReport report_;
};

absl::StatusOr<report::RecoverReport> Recovery::Run() {
  ASSIGN_OR_RETURN(postgres_, connections_.Postgres());
  if (!options_.dry_run) RETURN_IF_ERROR(connections_.LockSlot());
  ASSIGN_OR_RETURN(const StreamFacts stream, connections_.ReadStream());
  report_.set_dry_run(options_.dry_run);
  report_.mutable_unsent();
  absl::Status broken = Diagnose(stream);
  if (broken.ok()) broken = receipts::CheckQuarantineKept(connections_, stream.control);
  if (broken.ok()) broken = TryDecoding(connections_, stream);
  if (broken.ok()) return report_;
  if (!ContinuityError.Is(broken)) return broken;
  report_.set_problem(MessageOf(broken));
  if (options_.since) report_.set_since(HumanTime(*options_.since));

  stored_ = stream.control.checkpoint.value_or(relay::CheckpointAtSlot(stream.server));
  gap_.stream = stream;
  gap_.stream.control.checkpoint = stored_;
  gap_.keeps_slot = receipts::OnlySlotMoved(stream);
  ASSIGN_OR_RETURN(selections_, SelectRows(connections_, {.since = options_.since}));
  RETURN_IF_ERROR(CheckOwnership(stream.server));
  RETURN_IF_ERROR(RecordGap());
  RETURN_IF_ERROR(Publish());
  if (!gap_.keeps_slot) {
    report_.add_steps((stream.server.slot ? "replace" : "create") +
                      (" replication slot " + slot()));
  }
  report_.add_steps("write checkpoint " + config().name());

  if (gap_.keeps_slot || options_.dry_run) {
    ASSIGN_OR_RETURN(Connection snapshot, OpenSnapshot(connections_));
    ASSIGN_OR_RETURN(const Lsn end, postgres::CaughtUpPosition(*postgres_));
    RETURN_IF_ERROR(Fill(snapshot, gap_.keeps_slot ? stream.server.slot->confirmed : end));
    if (options_.dry_run) return report_;
  } else {
    ASSIGN_OR_RETURN(
        setup::PendingSlot pending,
        setup::PendingSlot::Create(connections_,
                                   stream.server.slot && !stream.server.slot->invalidated.empty()));
    RETURN_IF_ERROR(Fill(pending.snapshot(), pending.start()));
    RETURN_IF_ERROR(ReplaceSlot(pending));
  }
  RETURN_IF_ERROR(Resume());
  return report_;
}

absl::Status Recovery::OnceSlotIsFree(const std::function<absl::Status()>& step) {
  absl::Status status;
  RETURN_IF_ERROR(Await(connections_.stop(), kSlotPatience, [&] {
                    return !InUse.Is(status = step());
                  }).status());
  return status;
}

absl::Status Recovery::CheckOwnership(const relay::ServerFacts& server) {
  const Origin& ours = server.origin;
  const Origin& theirs = stored_.origin();
  const bool same_system = theirs.system_id() == ours.system_id();
  const bool same_stream =
      same_system && theirs.database() == ours.database() && theirs.slot() == ours.slot();
  gap_.from_elsewhere = !same_stream || theirs.timeline() != ours.timeline();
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
  if (gap_.from_elsewhere && !connections_.stop().Sleep(kWatchTime)) return Outage("interrupted");
  return CheckNobodyWrote();
}

// A relay on another server shows only by what it writes.
absl::Status Recovery::CheckNobodyWrote() {
  if (!gap_.from_elsewhere) return absl::OkStatus();
  ASSIGN_OR_RETURN(const StreamFacts now, connections_.ReadStream());
  if (now.control.checkpoint_time == gap_.stream.control.checkpoint_time) return absl::OkStatus();
  return InUse("a live relay is writing checkpoint %s", Quoted(config().name()))
      .Detail("It streams from slot %s of database %s on system %d, timeline %d.",
              Quoted(stored_.origin().slot()), Quoted(stored_.origin().database()),
              stored_.origin().system_id(), stored_.origin().timeline())
      .Hint("Stop that relay and its standbys, or give this one a name of its own.");
}

// The steps that follow remove the signs of most breaks, though not of a foreign checkpoint or of
// a slot that stays ahead.
absl::Status Recovery::RecordGap() {
  if (options_.dry_run || gap_.from_elsewhere || gap_.keeps_slot || !stored_.gap().empty())
    return absl::OkStatus();
  stored_.set_gap(report_.problem());
  return OnceSlotIsFree(
      [&] { return connections_.RewriteCheckpoint([&](const StreamFacts&) { return stored_; }); });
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
  RETURN_IF_ERROR(published_.setup);
  if (options_.dry_run) return absl::OkStatus();
  RETURN_IF_ERROR(coverage::PublishDescendants(connections_, published_).status());
  ASSIGN_OR_RETURN(published_, connections_.Inspect());
  return absl::OkStatus();
}

absl::Status Recovery::Fill(Connection& snapshot, Lsn resume_at) {
  gap_.resume_at = resume_at;
  RETURN_IF_ERROR(FillGap(connections_, snapshot, selections_, gap_, options_, report_));
  return options_.dry_run ? absl::OkStatus() : CheckNobodyWrote();
}

absl::Status Recovery::ReplaceSlot(setup::PendingSlot& pending) {
  RETURN_IF_ERROR(OnceSlotIsFree([&] {
    return postgres_->Execute(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1",
        {slot()});
  }));
  return pending.Keep(connections_);
}

absl::Status Recovery::StoreRoster(int64_t receipts_since_us) {
  const relay::ControlState& control = gap_.stream.control;
  const Roster* const known = control.RosterOf(published_.origin);
  Roster roster =
      coverage::UpdateRoster(known, published_, Roster::INHERITED, receipts_since_us, absl::Now());
  coverage::MarkChecked(coverage::FindUnchecked(roster, published_), roster);
  // The relay then counts what was left unsent here, and never sends it unasked.
  if (known == nullptr || !control.keeps_receipts() || options_.since) {
    coverage::MarkAll(Roster::INHERITED, roster);
  } else if (report_.superseded() > 0) {
    // It finds those rows again, and is unready until they are replayed or skipped.
    coverage::MarkAll(Roster::SEND_MISSING, roster);
  }
  return coverage::StoreRoster(connections_, roster);
}

absl::Status Recovery::Resume() {
  const int64_t receipts_since_us = gap_.stream.control.keeps_receipts()
                                        ? stored_.receipts_since_us()
                                        : absl::ToUnixMicros(absl::Now());
  RETURN_IF_ERROR(StoreRoster(receipts_since_us));
  // What is still parked must go on blocking its keys, even if quarantine has been turned off.
  ASSIGN_OR_RETURN(const uint64_t parked, quarantine::CountParked(*postgres_, config()));
  ASSIGN_OR_RETURN(const Lsn mark, quarantine::ReadParkedMark(*postgres_, config()));
  ASSIGN_OR_RETURN(postgres::Replication replication,
                   postgres::Replication::Open(config().postgres(), connections_.stop()));
  return OnceSlotIsFree([&]() -> absl::Status {
    RETURN_IF_ERROR(replication.EnableFailover(slot()));
    return connections_.RewriteCheckpoint([&](const StreamFacts&) {
      // As things stood before the rows were read, so that any change since shows as a new break.
      Checkpoint resumed = relay::CheckpointAtSlot(published_);
      resumed.set_position(gap_.resume_at.value);
      resumed.set_receipts_generation(1);
      resumed.set_receipts_since_us(receipts_since_us);
      resumed.set_deleted_rows(published_.deleted_rows.value_or(0));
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
        .Hint("walpost verify --repair sends the rows that are missing.");
  }
  return Recovery(connections, options).Run();
}

}  // namespace walpost::history
