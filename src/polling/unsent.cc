#include "polling/unsent.h"

#include "base/retry.h"
#include "base/status.h"
#include "quarantine/tables.h"

namespace walpost::polling {
namespace {

absl::StatusOr<std::vector<postgres::MarkedTable>> FindTables(Connections& connections) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections.Mapper());
  return postgres::MarkedTable::FindAll(*connection, connections.config(), *mapper,
                                        /*to_mark=*/false);
}

}  // namespace

absl::StatusOr<std::vector<postgres::MarkedTable>> WithoutParked(
    postgres::Connection& connection, const Config& config,
    std::vector<postgres::MarkedTable> tables) {
  ASSIGN_OR_RETURN(const auto quarantine, quarantine::QuarantineTables::Of(config));
  ASSIGN_OR_RETURN(const bool known, quarantine.ShowPolledRows(connection));
  // For a role that may not see them, parked rows must not pass for a backlog.
  if (!known && config.delivery().on_undeliverable() == DeliveryConfig::QUARANTINE)
    RETURN_IF_ERROR(quarantine::LastParked(connection, config).status());
  if (!known) return tables;
  for (postgres::MarkedTable& marked : tables)
    marked.unsent += " AND NOT " + quarantine.HoldsRow(config.name(), marked.name);
  return tables;
}

absl::StatusOr<postgres::Cutoff> TakeCutoff(Connections& connections) {
  ASSIGN_OR_RETURN(const auto tables, FindTables(connections));
  return postgres::Cutoff::Take(**connections.Postgres(), tables);
}

absl::StatusOr<postgres::UnsentRows> ReadUnsent(Connections& connections,
                                                const relay::Orders& orders,
                                                const postgres::Cutoff* cutoff) {
  ASSIGN_OR_RETURN(auto tables, FindTables(connections));
  postgres::Connection& connection = **connections.Postgres();
  ASSIGN_OR_RETURN(tables, WithoutParked(connection, connections.config(), std::move(tables)));
  return postgres::FindUnsent(connection, cutoff == nullptr ? tables : cutoff->Narrow(tables),
                              orders);
}

absl::StatusOr<bool> AwaitMarked(Connections& connections, const postgres::Cutoff& cutoff,
                                 absl::Duration timeout) {
  ASSIGN_OR_RETURN(const relay::ControlState control, connections.ReadControl());
  return Await(connections.stop(), timeout, [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const postgres::UnsentRows left,
                     ReadUnsent(connections, control.orders, &cutoff));
    return !left.any;
  });
}

}  // namespace walpost::polling
