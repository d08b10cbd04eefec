#include "setup/pending_slot.h"

#include "base/status.h"
#include "command/selection.h"

namespace walpost::setup {

using postgres::Connection;

absl::Status CheckFreeSlots(Connections& connections, int needed) {
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const postgres::Result free,
                   connection->Query("SELECT current_setting('max_replication_slots')::int - "
                                     "count(*) FROM pg_replication_slots"));
  if (free[0].Int(0) >= needed) return absl::OkStatus();
  return ConfigError("the server has room for %d more replication slots, and this takes %d",
                     free[0].Int(0), needed)
      .Hint("Raise max_replication_slots, or drop an unused slot (see walpost slot list).%s",
            needed > 1 ? " For init --existing skip, one is enough." : "");
}

absl::StatusOr<PendingSlot> PendingSlot::Create(Connections& connections, bool replaces) {
  RETURN_IF_ERROR(CheckFreeSlots(connections, replaces ? 1 : 2));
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

}  // namespace walpost::setup
