#include "retention/sweep.h"

#include <glog/logging.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/worker.h"
#include "command/delivered.h"
#include "kafka/checkpoint_store.h"
#include "postgres/inspect.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"
#include "postgres/scan.h"
#include "quarantine/tables.h"

namespace walpost::retention {
namespace {

using postgres::Connection;
using postgres::MarkedTable;

constexpr int kBatchRows = 5000;
constexpr absl::Duration kInterval = absl::Milliseconds(500);
// Without a partial index the search reads the whole table, so it gets a tenth of the time.
constexpr int kRestPerSearch = 10;
constexpr uint64_t kComparableTransactions = uint64_t{1} << 31;

// The id of the skip order that stands for a table's older rows. Its reason is a transaction id.
std::string OlderRowsId(const postgres::OutboxTable& table) {
  return absl::StrCat("walpost.v1.older-rows.", table.oid);
}

std::string NotOlder(const MarkedTable& marked, const relay::Orders& orders, uint64_t now) {
  const auto order = orders.skips.find(OlderRowsId(marked.table));
  uint64_t border = 0;
  if (order == orders.skips.end() || !absl::SimpleAtoi(order->second.reason(), &border) ||
      now - border >= kComparableTransactions) {
    return "true";
  }
  return "NOT " + postgres::WrittenBefore(border);
}

absl::StatusOr<std::string> NotParked(Connection& connection, const Config& config,
                                      const MarkedTable& marked) {
  ASSIGN_OR_RETURN(const auto quarantine, quarantine::QuarantineTables::Of(config));
  ASSIGN_OR_RETURN(const bool exists, quarantine.Exist(connection));
  if (!exists) return "true";
  // NOT IN would take quadratic time once the ids outgrow work_mem.
  return absl::StrFormat(
      "NOT EXISTS (SELECT FROM (SELECT event_id FROM %s WHERE relay = %s) parked(walpost_parked) "
      "WHERE walpost_parked = %s)",
      quarantine.events, postgres::Literal(config.name()), marked.id);
}

// Standbys run this too, and the lock picks one.
absl::Status KeepSweeping(const ConfigProvider& provider, const StopFlag& stop) {
  ASSIGN_OR_RETURN(Config config, provider());
  Connections connections(std::move(config), stop);
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  for (absl::Duration rest; stop.Sleep(rest);) {
    rest = kInterval;
    // The lock is given back after each sweep, so that a frozen relay seldom has it.
    ASSIGN_OR_RETURN(const postgres::Result locked,
                     connection->Query("SELECT pg_try_advisory_lock(hashtext('walpost sweep'), "
                                       "hashtext($1))",
                                       {connections.config().name()}));
    if (!locked[0].Bool(0)) continue;
    const absl::Time start = MonotonicNow();
    ASSIGN_OR_RETURN(Sweep sweep, Sweep::Begin(connections));
    rest = std::max(rest, (MonotonicNow() - start) * kRestPerSearch);
    RETURN_IF_ERROR(sweep.Finish(absl::InfiniteDuration()).status());
    RETURN_IF_ERROR(connection->Execute("SELECT pg_advisory_unlock_all()"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Sweep> Sweep::Begin(Connections& connections, bool older_rows_too) {
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const outbox::Mapper* const mapper, connections.Mapper());
  ASSIGN_OR_RETURN(std::vector<MarkedTable> tables,
                   MarkedTable::FindAll(*connection, connections.config(), *mapper));
  ASSIGN_OR_RETURN(kafka::CheckpointStore* const store, connections.Store());
  ASSIGN_OR_RETURN(const relay::ControlState control, store->Read());
  ASSIGN_OR_RETURN(const uint64_t now, postgres::NextTransaction(*connection));
  RETURN_IF_ERROR(connection->Execute("CLOSE ALL"));
  connection->set_timeout(absl::InfiniteDuration());

  Sweep sweep(connections);
  for (MarkedTable& marked : tables) {
    ASSIGN_OR_RETURN(const std::string not_parked,
                     NotParked(*connection, connections.config(), marked));
    const std::string wanted =
        absl::StrCat(marked.Waiting(control.orders), " AND ", not_parked, " AND ",
                     older_rows_too ? "true" : NotOlder(marked, control.orders, now));
    const std::string cursor = absl::StrCat("unmarked_", marked.table.oid);
    ASSIGN_OR_RETURN(const std::string security,
                     postgres::RequireEveryRow(*connection, marked.table));
    RETURN_IF_ERROR(connection->Execute(absl::StrFormat(
        "SET LOCAL %s; DECLARE %s NO SCROLL CURSOR WITH HOLD FOR SELECT %s%s", security, cursor,
        absl::StrJoin(marked.Address(), ", "), postgres::ScanSource(marked.table, wanted))));
    List list{std::move(marked), cursor, {}};
    RETURN_IF_ERROR(sweep.Fetch(list));
    if (!list.batch.empty()) sweep.lists_.push_back(std::move(list));
  }
  connection->set_timeout(Connection::kDefaultTimeout);
  if (sweep.empty()) return sweep;
  ASSIGN_OR_RETURN(sweep.position_, postgres::CaughtUpPosition(*connection));
  return sweep;
}

absl::Status Sweep::Fetch(List& list) {
  ASSIGN_OR_RETURN(Connection* const connection, connections_->Postgres());
  ASSIGN_OR_RETURN(const postgres::Result rows,
                   connection->Query(absl::StrFormat("FETCH %d FROM %s", kBatchRows, list.cursor)));
  list.batch.clear();
  for (const postgres::Result::Row row : rows)
    list.batch.push_back({row.Text(0), row.Text(1), row.Text(2)});
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Sweep::Finish(absl::Duration patience) {
  if (empty()) return 0;
  ASSIGN_OR_RETURN(const bool delivered, AwaitDelivered(*connections_, position_, patience));
  if (!delivered) return 0;
  // Rows may have been parked during the wait, and skipped before or after that.
  ASSIGN_OR_RETURN(Connection* const connection, connections_->Postgres());
  ASSIGN_OR_RETURN(const quarantine::ParkedIds parked,
                   quarantine::ReadParkedIds(*connection, connections_->config()));
  ASSIGN_OR_RETURN(const Standing standing, connections_->ReadStanding());
  uint64_t count = 0;
  for (List& list : lists_) {
    while (!list.batch.empty()) {
      std::erase_if(list.batch, [&](const postgres::RowAddress& row) {
        return parked.contains(row.id) || standing.control.orders.skips.contains(row.id);
      });
      ASSIGN_OR_RETURN(const uint64_t marked, list.table.Mark(*connection, list.batch));
      count += marked;
      RETURN_IF_ERROR(Fetch(list));
    }
  }
  return count;
}

absl::Status LeaveUnmarked(Connections& connections, const postgres::OutboxTable& table) {
  ASSIGN_OR_RETURN(Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(kafka::CheckpointStore* const store, connections.Store());
  ASSIGN_OR_RETURN(const uint64_t border, postgres::NextTransaction(*connection));
  ControlRecord record;
  record.mutable_skip()->set_event_id(OlderRowsId(table));
  record.mutable_skip()->set_reason(absl::StrCat(border));
  record.mutable_skip()->set_by("walpost init");
  return store->Write(record);
}

absl::Status WhileMarking(const ConfigProvider& provider, const StopFlag& stop,
                          bool until_caught_up, const std::function<absl::Status()>& relay) {
  ASSIGN_OR_RETURN(Config config, provider());
  if (config.outbox().columns().sent().empty()) return relay();
  if (until_caught_up) {
    std::optional<Connections> connections;
    absl::StatusOr<Sweep> sweep;
    while (Outage.Is((sweep = Sweep::Begin(connections.emplace(config, stop))).status()) &&
           stop.Sleep(absl::Seconds(1))) {
      LOG(WARNING) << "retrying: " << OneLine(sweep.status());
    }
    RETURN_IF_ERROR(relay());
    return WithContext(sweep.ok() ? sweep->Finish(absl::Seconds(5)).status() : sweep.status(),
                       "the events are delivered, but not marked as sent");
  }
  const Worker sweeper([&](const StopFlag& done) {
    do {
      const absl::Status failure = KeepSweeping(provider, done);
      LOG_IF(WARNING, !done.raised()) << "cannot mark rows as sent: " << OneLine(failure);
    } while (done.Sleep(absl::Seconds(1)));
  });
  return relay();
}

}  // namespace walpost::retention
