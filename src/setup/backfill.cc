#include "setup/backfill.h"

#include <glog/logging.h>

#include "base/status.h"
#include "base/text.h"
#include "command/progress_bar.h"
#include "command/selection.h"
#include "kafka/checkpoint_store.h"
#include "kafka/sender.h"
#include "postgres/row_security.h"
#include "postgres/scan.h"

namespace walpost::setup {
namespace {

using postgres::Connection;
using postgres::OutboxTable;

absl::StatusOr<std::string> UnsentIn(Connection& connection, const OutboxTable& table,
                                     const std::string& marker) {
  ASSIGN_OR_RETURN(const outbox::TableShape shape, postgres::DescribeTable(connection, table));
  return postgres::UnsentCondition(shape, marker);
}

absl::Status CheckFreeSlots(Connection& connection, int needed) {
  ASSIGN_OR_RETURN(const postgres::Result free,
                   connection.Query("SELECT current_setting('max_replication_slots')::int - "
                                    "count(*) FROM pg_replication_slots"));
  if (free[0].Int(0) >= needed) return absl::OkStatus();
  return ConfigError("the server has room for %d more replication slots, and this takes %d",
                     free[0].Int(0), needed)
      .Hint("Raise max_replication_slots, or drop an unused slot (see walpost slot list).%s",
            needed > 1 ? " For init --existing skip, one is enough." : "");
}

absl::Status SendTable(Connections& connections, Connection& snapshot, const OutboxTable& table,
                       const std::string& marker, const relay::Orders& orders,
                       kafka::Sender& sender) {
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections.Mapper());
  ASSIGN_OR_RETURN(const std::string unsent, UnsentIn(snapshot, table, marker));
  ASSIGN_OR_RETURN(const postgres::Result count,
                   snapshot.Query("SELECT count(*)" + postgres::ScanSource(table, unsent)));
  ProgressBar bar("sending rows of " + table.Display(), count[0].Int(0));
  return postgres::ScanTable(
      snapshot, table, connections.config().outbox(), *mapper, {.where = unsent},
      [&](const postgres::ScannedRow& row) -> absl::Status {
        bar.Add();
        absl::Status sent = SendRow(sender, row.record, row.fault);
        if (!Undeliverable.Is(sent) || sender.failed() || !orders.skips.contains(row.record.id))
          return sent;
        LOG(WARNING) << "skipped event " << Quoted(row.record.id) << " on an operator's order";
        return absl::OkStatus();
      });
}

}  // namespace

absl::StatusOr<PendingSlot> PendingSlot::Create(Connections& connections, bool replaces) {
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  RETURN_IF_ERROR(CheckFreeSlots(*connection, replaces ? 1 : 2));
  ASSIGN_OR_RETURN(
      postgres::Replication replication,
      postgres::Replication::Open(connections.config().postgres(), connections.stop()));
  ASSIGN_OR_RETURN(postgres::Replication::NewSlot slot, replication.CreateSlot());
  ASSIGN_OR_RETURN(Connection snapshot, OpenSnapshot(connections, slot.snapshot));
  return PendingSlot(std::move(replication), std::move(slot), std::move(snapshot));
}

absl::Status PendingSlot::Keep(Connections& connections) const {
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  return connection->Execute("SELECT pg_copy_logical_replication_slot($1, $2, false)",
                             {slot_.name, connections.config().postgres().slot()});
}

absl::Status SendRow(kafka::Sender& sender, const outbox::Record& record,
                     const absl::Status& fault) {
  absl::Status sent = fault.ok() ? sender.Send(record)
                                 : WithContext(fault, "cannot send event " + Quoted(record.id));
  if (!Undeliverable.Is(sent) || sender.failed()) return sent;
  RETURN_IF_ERROR(sender.Flush());
  return Error(sent).Hint(
      "Mend the cause or the row, or pass over it with walpost skip; then run this again.");
}

absl::StatusOr<bool> HasUnsentRows(Connection& connection, const OutboxTable& table,
                                   const std::string& marker) {
  ASSIGN_OR_RETURN(const std::string unsent, UnsentIn(connection, table, marker));
  RETURN_IF_ERROR(postgres::RequireEveryRow(connection, table).status());
  const absl::Duration usual = connection.timeout();
  connection.set_timeout(absl::InfiniteDuration());
  const absl::StatusOr<postgres::Result> row =
      connection.Query("SELECT" + postgres::ScanSource(table, unsent) + " LIMIT 1");
  connection.set_timeout(usual);
  if (AccessError.Is(row.status()))
    return Error(row.status()).Hint("GRANT SELECT ON %s to the role.", table.Sql());
  RETURN_IF_ERROR(row.status());
  return !row->empty();
}

absl::StatusOr<uint64_t> CreateSlotWithBackfill(Connections& connections,
                                                const std::string& marker) {
  const Config& config = connections.config();
  ASSIGN_OR_RETURN(const std::vector<OutboxTable> tables, connections.Tables());
  ASSIGN_OR_RETURN(const Standing standing, connections.ReadStanding());
  ASSIGN_OR_RETURN(PendingSlot pending, PendingSlot::Create(connections));
  kafka::Sender sender(config.kafka(), config.delivery().buffer(), connections.stop());
  for (const OutboxTable& table : tables) {
    RETURN_IF_ERROR(
        SendTable(connections, pending.snapshot(), table, marker, standing.control.orders, sender));
  }
  RETURN_IF_ERROR(sender.Flush());
  RETURN_IF_ERROR(pending.Keep(connections));
  return sender.delivered();
}

absl::Status CreateSlotAlone(Connections& connections) {
  const PostgresConfig& config = connections.config().postgres();
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  RETURN_IF_ERROR(CheckFreeSlots(*connection, 1));
  ASSIGN_OR_RETURN(postgres::Replication replication,
                   postgres::Replication::Open(config, connections.stop()));
  return replication.CreateSlot(config.slot()).status();
}

}  // namespace walpost::setup
