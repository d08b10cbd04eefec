#include "setup/init.h"

#include <glog/logging.h>

#include <set>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "config/control.h"
#include "coverage/relations.h"
#include "outbox/table_name.h"
#include "postgres/control/tables.h"
#include "postgres/marked_table.h"
#include "postgres/quote.h"
#include "postgres/wal/replication.h"
#include "receipts/vantage.h"
#include "relay/continuity.h"
#include "retention/marker.h"
#include "setup/existing_rows.h"
#include "setup/first_config.h"
#include "setup/scripts.h"
#include "sql/outbox.h"
#include "sql/sent_marker.h"

namespace walpost::setup {
namespace {

using postgres::OutboxTable;

absl::Status AskAboutRows(const std::string& found) {
  return ConfigError("%s", found)
      .Detail("The slot streams only what was committed after it was made.")
      .Hint(
          "Stop any old poller first. Then give --existing send to deliver these rows, or "
          "--existing skip to leave them.");
}

class Initialiser {
 public:
  Initialiser(Connections& connections, const InitOptions& options)
      : connections_(connections), options_(options) {}

  absl::StatusOr<report::InitReport> Run();

 private:
  const Config& config() const { return connections_.config(); }
  bool polling() const { return config().source() == Config::POLL; }
  bool marking() const { return !options_.dry_run && !config().outbox().columns().sent().empty(); }
  bool resuming() const {
    return stream_.control.checkpoint && !stream_.control.checkpoint->retired();
  }

  absl::Status CheckServers();
  absl::Status CheckServersForPolling();
  absl::Status PrepareStore();
  absl::Status NoteDestination();
  absl::Status CheckMarker();
  absl::Status FindOrCreateTables();
  absl::Status PlanTable(const outbox::TableName& name);
  absl::Status Configure();
  void FindUnsettled();
  absl::Status ChooseExistingRows();
  absl::Status FindPublication();
  absl::Status Publish();
  absl::Status PrepareReceipts();
  absl::Status CreateSlot();
  absl::Status SettleUnderOldSlot();
  absl::Status WriteCheckpoint();
  absl::Status WriteRoster(const relay::ServerFacts& server, int64_t receipts_since_us,
                           bool slot_is_new);
  absl::Status Apply(const std::string& step, const std::string& sql);

  Connections& connections_;
  const InitOptions& options_;
  postgres::Connection* postgres_ = nullptr;
  StreamFacts stream_;
  std::vector<OutboxTable> tables_;
  std::vector<OutboxTable> planned_tables_;  // In a dry run, those that do not exist yet.
  std::string marker_;
  bool has_publication_ = false;
  bool keeps_receipts_ = false;
  const int64_t receipts_since_us_ = absl::ToUnixMicros(absl::Now());
  std::set<uint32_t> unsettled_;  // Tables whose older rows nobody has dealt with.
  report::InitReport report_;
};

absl::StatusOr<report::InitReport> Initialiser::Run() {
  RETURN_IF_ERROR(polling() ? CheckServersForPolling() : CheckServers());
  RETURN_IF_ERROR(FindOrCreateTables());
  RETURN_IF_ERROR(Configure());
  RETURN_IF_ERROR(CheckMarker());
  if (!polling()) {
    RETURN_IF_ERROR(FindPublication());
    RETURN_IF_ERROR(ChooseExistingRows());
    RETURN_IF_ERROR(Publish());
  }
  RETURN_IF_ERROR(PrepareStore());
  if (!options_.write_config_to.empty()) {
    // Before the slot, which must not be left retaining WAL for a relay that has no configuration.
    if (!options_.dry_run) RETURN_IF_ERROR(WriteConfigFile(options_.write_config_to, config()));
    report_.set_config_file(options_.write_config_to);
  }
  if (!polling()) {
    RETURN_IF_ERROR(stream_.server.slot ? SettleUnderOldSlot() : CreateSlot());
    RETURN_IF_ERROR(WriteCheckpoint());
  } else if (!config::SendsToKafka(config()) && !options_.dry_run) {
    RETURN_IF_ERROR(NoteDestination());
  }
  if (report_.existing_rows_sent() > 0 && marking())
    RETURN_IF_ERROR(retention::Marker(connections_).Round());
  report_.set_dry_run(options_.dry_run);
  report_.set_name(config().name());
  if (options_.dry_run && config::SendsToKafka(config())) {
    for (const std::string& command : TopicCommands(config())) report_.add_topics(command);
    for (const std::string& command : AclCommands(config())) report_.add_acls(command);
  }
  return report_;
}

// Finds whatever would stop us, before anything is changed.
absl::Status Initialiser::CheckServers() {
  ASSIGN_OR_RETURN(postgres_, connections_.Postgres());
  ASSIGN_OR_RETURN(stream_.server, connections_.Inspect());
  if (!options_.dry_run) {
    RETURN_IF_ERROR(postgres::Replication::Open(config().postgres(), connections_.stop()).status());
    RETURN_IF_ERROR(connections_.LockSlot());
  }
  absl::StatusOr<StreamFacts> stream = connections_.ReadStream();
  if (!stream.ok() && options_.dry_run) {
    // The ACLs that a dry run lists may be just what is missing.
    report_.add_notes("The checkpoint was not read: " + MessageOf(stream.status()) + ".");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(stream_, std::move(stream));
  if (!options_.write_config_to.empty()) {
    Config named = config();
    ASSIGN_OR_RETURN(*named.mutable_name(), UniqueName(connections_, stream_));
    connections_.Reconfigure(std::move(named));
    ASSIGN_OR_RETURN(stream_, connections_.ReadStream());
  }
  if (resuming() || (stream_.control.checkpoint && !options_.revive)) {
    return relay::JudgeContinuity(stream_.server, stream_.control.checkpoint).status();
  }
  if (stream_.server.slot && !config::SendsToKafka(config()) && !options_.adopt)
    return relay::SlotIsAnothers(stream_.server.origin);
  if (stream_.server.slot && !stream_.server.slot->invalidated.empty()) {
    return relay::JudgeContinuity(stream_.server, std::nullopt).status();
  }
  return absl::OkStatus();
}

absl::Status Initialiser::CheckServersForPolling() {
  ASSIGN_OR_RETURN(postgres_, connections_.Postgres());
  if (!options_.write_config_to.empty()) {
    ASSIGN_OR_RETURN(const postgres::Result server,
                     postgres_->Query("SELECT system_identifier FROM pg_control_system()"));
    stream_.server.origin.set_system_id(static_cast<uint64_t>(server[0].Int(0)));
    Config named = config();
    ASSIGN_OR_RETURN(*named.mutable_name(), UniqueName(connections_, stream_));
    connections_.Reconfigure(std::move(named));
  }
  // Whatever keeps us from the store is found before anything is changed.
  return options_.dry_run ? absl::OkStatus() : connections_.ReadControl().status();
}

absl::Status Initialiser::PrepareStore() {
  if (config::StoresInPostgres(config())) {
    postgres::ControlTables tables(config(), connections_.stop(),
                                   postgres::Connection::kDefaultTimeout);
    if (tables.Exist().value_or(false)) return absl::OkStatus();
    const std::string sql = ScriptFor(postgres::ControlTablesSql(config()).c_str(), "", "");
    report_.add_steps("create tables walpost_control and walpost_receipts");
    if (config().control().url().empty()) {
      report_.add_sql(sql);
    } else if (options_.dry_run) {
      report_.add_notes("In the database of control.url, run share/walpost/sql/control.sql.");
    }
    if (options_.dry_run) {
      report_.add_notes(
          "The relay's role needs SELECT, INSERT, UPDATE and DELETE on walpost_control and "
          "walpost_receipts.");
    }
  }
  if (options_.dry_run) return absl::OkStatus();
  ASSIGN_OR_RETURN(relay::ControlStore* const store, connections_.Store());
  return store->Prepare();
}

// Marks do not say where their events went, so a poller for another destination than Kafka starts
// only where this has been done.
absl::Status Initialiser::NoteDestination() {
  ASSIGN_OR_RETURN(const relay::ControlState control, connections_.ReadControl());
  if (control.checkpoint &&
      control.checkpoint->origin().destination() == config::DestinationKey(config()))
    return absl::OkStatus();
  if (control.checkpoint && !control.checkpoint->retired()) {
    return ConfigError("relay %s is set up for another destination", Quoted(config().name()))
        .Hint("Give this one a name of its own.");
  }
  ControlRecord record;
  Checkpoint& note = *record.mutable_checkpoint();
  ASSIGN_OR_RETURN(const uint64_t generation, (*connections_.Store())->Claim());
  note.set_generation(generation);
  note.set_retired(true);
  note.mutable_origin()->set_destination(config::DestinationKey(config()));
  return connections_.Write(record);
}

absl::Status Initialiser::CheckMarker() {
  if (!planned_tables_.empty() || !(polling() || marking())) return absl::OkStatus();
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections_.Mapper());
  ASSIGN_OR_RETURN(const auto tables,
                   postgres::MarkedTable::FindAll(*postgres_, config(), *mapper));
  for (const postgres::MarkedTable& marked : tables) {
    ASSIGN_OR_RETURN(
        const postgres::Result partial,
        postgres_->Query("SELECT FROM pg_index WHERE indrelid = $1 AND indpred IS NOT NULL",
                         {std::to_string(marked.table.oid)}));
    if (!partial.empty()) continue;
    report_.add_notes(absl::StrFormat(
        "To keep the search for unsent rows short: CREATE INDEX ON %s (%s) WHERE %s;",
        marked.table.Sql(),
        marked.order.empty() ? postgres::Identifier(config().outbox().columns().id())
                             : absl::StrReplaceAll(marked.order, {{", ctid", ""}}),
        marked.unsent));
  }
  if (!polling()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const postgres::UnsentRows unsent_rows, FindUnsent(*postgres_, tables, {}));
  if (unsent_rows.any)
    report_.add_notes(
        "walpost run will send the rows that are not marked. Stop any old poller first.");
  return absl::OkStatus();
}

absl::Status Initialiser::Apply(const std::string& step, const std::string& sql) {
  report_.add_steps(step);
  report_.add_sql(sql);
  if (options_.dry_run) return absl::OkStatus();
  absl::Status status = WithContext(postgres_->Execute(sql), "could not " + step);
  if (!AccessError.Is(status)) return status;
  return Error(status)
      .Detail("The statement was: %s", sql)
      .Hint("Have the table's owner run what walpost init --dry-run prints, then run this again.");
}

absl::Status Initialiser::PlanTable(const outbox::TableName& name) {
  // As in SQL, a name without quotes means its lower-case form.
  const OutboxTable table{
      .schema = name.schema_quoted ? name.schema : absl::AsciiStrToLower(name.schema),
      .name = name.name_quoted ? name.name : absl::AsciiStrToLower(name.name),
      .has_replica_identity = true};
  if (options_.dry_run) planned_tables_.push_back(table);
  std::string script = sql::outbox;
  if (const std::string& marker = config().outbox().columns().sent(); !marker.empty()) {
    script += absl::StrReplaceAll(sql::sent_marker, {{"sent_at", postgres::Identifier(marker)}});
  } else if (polling()) {
    script += sql::sent_marker;
  }
  return Apply("create table " + table.Display(),
               ScriptFor(script.c_str(), "public.outbox", table.Sql()));
}

absl::Status Initialiser::FindOrCreateTables() {
  if (options_.create_table) {
    ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections_.Mapper());
    ASSIGN_OR_RETURN(postgres::OutboxTables present,
                     postgres::FindOutboxTables(*postgres_, config(), *mapper));
    for (const std::string& typed : config().outbox().tables()) {
      ASSIGN_OR_RETURN(const outbox::TableName name, outbox::ParseTableName(typed));
      const auto matches = [&](const OutboxTable& table) {
        return name.Matches(table.schema, table.name);
      };
      if (std::ranges::none_of(present.found, matches)) RETURN_IF_ERROR(PlanTable(name));
    }
    tables_ = std::move(present.found);
    if (options_.dry_run) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(tables_, connections_.Tables());
  return absl::OkStatus();
}

absl::Status Initialiser::Configure() {
  marker_ = config().outbox().columns().sent();
  if (!options_.write_config_to.empty()) {
    Config recognised = config();
    ASSIGN_OR_RETURN(marker_, RecogniseTables(*postgres_, tables_, recognised));
    if (marker_ != recognised.outbox().columns().sent()) {
      report_.add_notes(
          absl::StrFormat("walpost will not mark rows as sent: the role may not update column %s, "
                          "or that would move rows between partitions.",
                          Quoted(marker_)));
    }
    connections_.Reconfigure(std::move(recognised));
  }
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections_.Mapper());
  for (const OutboxTable& table : tables_)
    RETURN_IF_ERROR(postgres::CheckColumns(*postgres_, config(), table, *mapper));
  return absl::OkStatus();
}

void Initialiser::FindUnsettled() {
  const relay::ControlState& control = stream_.control;
  std::set<uint32_t> settled;
  if (const Roster* const roster = resuming() ? control.RosterOf(stream_.server.origin) : nullptr) {
    for (const Roster::Outbox& outbox : roster->outboxes()) {
      const auto waits = [&](const Roster::Relation& part) {
        return part.duty() == Roster::ADOPTED ||
               (part.oid() == outbox.oid() && part.left_by() != 0);
      };
      if (std::ranges::none_of(outbox.relations(), waits)) settled.insert(outbox.oid());
    }
  } else if (resuming() && !control.keeps_receipts()) {
    for (const Membership& table : control.checkpoint->origin().tables())
      settled.insert(table.table_oid());
  }
  for (const OutboxTable& table : tables_) {
    // The connector has had its chance at the rows that it was given.
    const bool inherited =
        stream_.server.slot && table.in_publication && !config().debezium().connector().empty();
    if (!settled.contains(table.oid) && !inherited) unsettled_.insert(table.oid);
  }
}

absl::Status Initialiser::ChooseExistingRows() {
  FindUnsettled();
  if (config().postgres().existing_rows() != PostgresConfig::ASK) return absl::OkStatus();
  for (const OutboxTable& table : tables_) {
    // Rows that may be in a slot are told from older ones only when that is read.
    if (!unsettled_.contains(table.oid) || (stream_.server.slot && table.in_publication)) continue;
    ASSIGN_OR_RETURN(const bool unsent, HasUnsentRows(*postgres_, table, marker_));
    if (!unsent) continue;
    const std::string found =
        absl::StrFormat("table %s already holds rows%s", Quoted(table.Display()),
                        marker_.empty() ? "" : " that are not marked as sent");
    if (options_.dry_run) {
      report_.add_notes("You will have to give --existing send or skip: " + found + ".");
    } else {
      return AskAboutRows(found);
    }
  }
  return absl::OkStatus();
}

absl::Status Initialiser::FindPublication() {
  const std::string& name = config().postgres().publication();
  ASSIGN_OR_RETURN(const postgres::Result found,
                   postgres_->Query("SELECT FROM pg_publication WHERE pubname = $1", {name}));
  if (found.empty() && stream_.server.slot) {
    return ConfigError("replication slot %s exists, but publication %s does not",
                       Quoted(config().postgres().slot()), Quoted(name))
        .Detail("A slot cannot be read through a publication that is younger than it.")
        .Hint(
            "Name the slot's publication in postgres.publication, or run walpost slot drop and "
            "start afresh.");
  }
  has_publication_ = !found.empty();
  return absl::OkStatus();
}

absl::Status Initialiser::Publish() {
  const std::string& name = config().postgres().publication();
  std::vector<OutboxTable> tables = tables_;
  tables.insert(tables.end(), planned_tables_.begin(), planned_tables_.end());
  if (const std::string sql = PublishSql(config(), has_publication_, tables);
      !sql.empty() && (config().postgres().create_publication() || options_.dry_run)) {
    RETURN_IF_ERROR(
        Apply((has_publication_ ? "extend publication " : "create publication ") + name, sql));
  }
  if (options_.dry_run) return absl::OkStatus();
  ASSIGN_OR_RETURN(relay::ServerFacts server, connections_.Inspect());
  RETURN_IF_ERROR(server.setup);
  if (!stream_.server.slot) {
    RETURN_IF_ERROR(coverage::PublishDescendants(connections_, server).status());
    ASSIGN_OR_RETURN(server, connections_.Inspect());
  }
  absl::Status obstacle = coverage::FindObstacle(server);
  if (obstacle.ok()) return obstacle;
  if (!stream_.server.slot)
    return ConfigError("%s", MessageOf(obstacle)).Hint("%s", HintOf(obstacle));
  report_.add_notes(OneLine(obstacle));
  return absl::OkStatus();
}

absl::Status Initialiser::CreateSlot() {
  const std::string& slot = config().postgres().slot();
  report_.add_steps("create replication slot " + slot);
  // A slot that a DBA had made would look like another destination's.
  if (config::SendsToKafka(config()))
    report_.add_sql(absl::StrFormat(
        "SELECT pg_create_logical_replication_slot(%s, 'pgoutput'%s);", postgres::Literal(slot),
        postgres_->server_version() >= 170000 ? ", failover => true" : ""));
  if (options_.dry_run) return absl::OkStatus();
  RETURN_IF_ERROR(PrepareReceipts());
  // As things stand before the rows are read, so that any change since is checked by the relay.
  ASSIGN_OR_RETURN(const relay::ServerFacts server, connections_.Inspect());
  // Even a table that was empty a moment ago may have gained rows before the slot starts.
  ASSIGN_OR_RETURN(const uint64_t sent, CreateSlotAndSettle(connections_, marker_));
  report_.set_existing_rows_sent(sent);
  return WriteRoster(server, receipts_since_us_, /*slot_is_new=*/true);
}

absl::Status Initialiser::PrepareReceipts() {
  absl::Status prepared = (*connections_.Store())->PrepareReceipts();
  if (Outage.Is(prepared)) return prepared;
  keeps_receipts_ = prepared.ok();
  if (!keeps_receipts_) report_.add_notes(OneLine(prepared));
  return absl::OkStatus();
}

absl::Status Initialiser::SettleUnderOldSlot() {
  if (options_.dry_run || unsettled_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(PrepareReceipts());
  if (config().postgres().existing_rows() == PostgresConfig::ASK) {
    // The relay looks at every row, and asks too. By then, newer events have overtaken these.
    const absl::StatusOr<std::string> table =
        FindTableWithOlderRows(connections_, unsettled_, marker_);
    if (AccessError.Is(table.status()) || (table.ok() && table->empty())) return absl::OkStatus();
    RETURN_IF_ERROR(table.status());
    return AskAboutRows("table " + Quoted(*table) + " holds rows that are older than the slot");
  }
  ASSIGN_OR_RETURN(const uint64_t sent, Settle(connections_, unsettled_, marker_));
  report_.set_existing_rows_sent(sent);
  report_.add_steps("account for the rows that are older than the slot");
  ASSIGN_OR_RETURN(const relay::ServerFacts server, connections_.Inspect());
  return WriteRoster(
      server, resuming() ? stream_.control.checkpoint->receipts_since_us() : receipts_since_us_,
      /*slot_is_new=*/false);
}

absl::Status Initialiser::WriteRoster(const relay::ServerFacts& server, int64_t receipts_since_us,
                                      bool slot_is_new) {
  ASSIGN_OR_RETURN(const relay::ControlState control, connections_.ReadControl());
  Roster roster = coverage::UpdateRoster(resuming() ? control.RosterOf(server.origin) : nullptr,
                                         server, Roster::INHERITED, receipts_since_us, absl::Now());
  if (slot_is_new) {
    coverage::MarkChecked(coverage::FindUnchecked(roster, server), roster);
    if (keeps_receipts_) {
      ASSIGN_OR_RETURN(const absl::Time kept_since, (*connections_.Store())->ReceiptsKeptSince());
      roster.set_proven_since_us(std::max(absl::ToUnixMicros(kept_since), receipts_since_us));
    }
  }
  // A relay that does not know of a table yet passes over its rows, so the next one checks again.
  for (Roster::Outbox& outbox : *roster.mutable_outboxes()) {
    if (!unsettled_.contains(outbox.oid())) continue;
    for (Roster::Relation& part : *outbox.mutable_relations()) part.set_duty(Roster::SEND_MISSING);
  }
  return coverage::StoreRoster(connections_, roster);
}

absl::Status Initialiser::WriteCheckpoint() {
  // Whoever streams from a slot now will move it, and a checkpoint would take that for a gap.
  if (resuming() || (stream_.server.slot && stream_.server.slot->holder_pid != 0))
    return absl::OkStatus();
  report_.add_steps(absl::StrFormat("write checkpoint %s to %s", config().name(),
                                    config::StoresInPostgres(config())
                                        ? "table walpost_control"
                                        : "topic " + config().kafka().checkpoint_topic()));
  if (options_.dry_run) return absl::OkStatus();
  ASSIGN_OR_RETURN(postgres::Replication replication,
                   postgres::Replication::Open(config().postgres(), connections_.stop()));
  absl::Status status = replication.EnableFailover(config().postgres().slot());
  if (status.ok()) {
    status = connections_.RewriteCheckpoint([&](const StreamFacts& now) {
      Checkpoint first = relay::CheckpointAtSlot(now.server);
      first.set_receipts_generation(keeps_receipts_ ? 1 : 0);
      first.set_receipts_since_us(receipts_since_us_);
      first.set_deleted_rows(stream_.server.deleted_rows.value_or(0));
      return first;
    });
  }
  // A relay that was waiting has adopted the slot, and does both itself.
  return InUse.Is(status) ? absl::OkStatus() : status;
}

}  // namespace

absl::StatusOr<report::InitReport> Init(Connections& connections, const InitOptions& options) {
  return Initialiser(connections, options).Run();
}

}  // namespace walpost::setup
