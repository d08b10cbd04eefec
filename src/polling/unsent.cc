#include "polling/unsent.h"

#include "base/retry.h"
#include "base/status.h"
#include "quarantine/tables.h"

namespace walpost::polling {

absl::StatusOr<std::vector<postgres::MarkedTable>> WithoutParked(
    postgres::Connection& connection, const Config& config,
    std::vector<postgres::MarkedTable> tables) {
  ASSIGN_OR_RETURN(const auto quarantine, quarantine::QuarantineTables::Of(config));
  ASSIGN_OR_RETURN(const bool known, quarantine.ShowPolledRows(connection));
  if (!known) return tables;
  for (postgres::MarkedTable& marked : tables)
    marked.unsent += " AND NOT " + quarantine.HoldsRow(config.name(), marked.address);
  return tables;
}

absl::StatusOr<postgres::UnsentRows> ReadUnsent(Connections& connections,
                                                const relay::Orders& orders,
                                                const std::string& condition) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections.Mapper());
  ASSIGN_OR_RETURN(auto tables,
                   postgres::MarkedTable::FindAll(*connection, connections.config(), *mapper,
                                                  /*to_mark=*/false));
  ASSIGN_OR_RETURN(tables, WithoutParked(*connection, connections.config(), std::move(tables)));
  return postgres::FindUnsent(*connection, tables, orders, condition);
}

absl::StatusOr<bool> AwaitMarked(Connections& connections, uint64_t transaction,
                                 absl::Duration timeout) {
  ASSIGN_OR_RETURN(const relay::ControlState control, connections.ReadControl());
  return Await(connections.stop(), timeout, [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const postgres::UnsentRows left,
                     ReadUnsent(connections, control.orders, postgres::WrittenBefore(transaction)));
    return !left.any;
  });
}

}  // namespace walpost::polling
