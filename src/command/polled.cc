#include "command/polled.h"

#include "base/retry.h"
#include "base/status.h"
#include "postgres/quote.h"

namespace walpost {
namespace {

absl::StatusOr<std::vector<postgres::MarkedTable>> FindTables(Connections& connections) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections.Mapper());
  return postgres::MarkedTable::FindAll(*connection, connections.config(), *mapper,
                                        /*to_mark=*/false);
}

}  // namespace

absl::Status RequireWalSource(const Config& config) {
  if (config.source() == Config::WAL) return absl::OkStatus();
  return ConfigError("this command works on a replication slot, and source: poll has none")
      .Hint("If the server has logical replication, add --set source=wal.");
}

absl::StatusOr<postgres::UnsentRows> ReadUnsent(Connections& connections,
                                                const relay::Orders& orders,
                                                const std::string& condition) {
  ASSIGN_OR_RETURN(const auto tables, FindTables(connections));
  return postgres::FindUnsent(**connections.Postgres(), tables, orders, condition);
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

}  // namespace walpost
