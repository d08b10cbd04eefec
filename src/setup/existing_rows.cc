#include "setup/existing_rows.h"

#include <glog/logging.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "postgres/row_security.h"
#include "postgres/wal/replication.h"
#include "receipts/courier.h"
#include "receipts/inquiry.h"
#include "setup/pending_slot.h"

namespace walpost::setup {
namespace {

using postgres::Connection;
using receipts::Event;
using receipts::Fate;

constexpr size_t kRowsInBatch = 500'000;

absl::StatusOr<std::vector<Selection>> SelectAll(Connections& connections,
                                                 const std::string& marker,
                                                 const std::set<uint32_t>* only = nullptr) {
  ASSIGN_OR_RETURN(std::vector<Selection> selections, SelectRows(connections, {}));
  if (only != nullptr)
    std::erase_if(selections, [&](const Selection& one) { return !only->contains(one.table.oid); });
  for (Selection& selection : selections) {
    ASSIGN_OR_RETURN(const std::string unsent, postgres::UnsentCondition(selection.shape, marker));
    if (!unsent.empty()) selection.marked = "NOT (" + unsent + ")";
  }
  return selections;
}

// Without a vantage the slot is new, so that no row of the snapshot is on its way.
absl::StatusOr<uint64_t> SettleRows(Connections& connections, Connection& snapshot,
                                    const std::vector<Selection>& selections,
                                    receipts::Vantage* vantage) {
  const bool sends = connections.config().postgres().existing_rows() != PostgresConfig::SKIP;
  ASSIGN_OR_RETURN(const relay::ControlState control, connections.ReadControl());
  receipts::Courier courier(connections, control.orders);
  receipts::Census census(
      connections, snapshot, selections, control.orders,
      {.batch = kRowsInBatch, .ordered = sends, .for_kafka = sends && vantage != nullptr});
  const auto is_due = [&](const Event& event) {
    return sends && event.fate >= Fate::kLeftOut && !event.marked && !event.filtered &&
           event.fate != Fate::kUnproven && !event.superseded;
  };
  uint64_t in_doubt = 0;
  while (true) {
    ASSIGN_OR_RETURN(const bool more, census.ReadNext());
    if (!more) break;
    RETURN_IF_ERROR(vantage == nullptr
                        ? receipts::AskReceipts(connections, census.events())
                        : receipts::Inquire(connections, *vantage, census, {.partial = true}));
    RETURN_IF_ERROR(receipts::RecordFindings(census.events(), courier.sender()));
    for (const Event& event : census.events().all()) {
      if (!event.lacking() || is_due(event)) continue;
      if (sends && !event.marked && !event.filtered) {
        ++in_doubt;
        continue;
      }
      RETURN_IF_ERROR(courier.sender().Note(
          event.filtered ? ReceiptBatch::FILTERED : ReceiptBatch::LEFT, event.receipt()));
    }
    RETURN_IF_ERROR(census.Revisit(
        is_due, [&](const Event&, const receipts::CensusRow& row) { return courier.Send(row); }));
  }
  RETURN_IF_ERROR(courier.Flush());
  if (in_doubt == 0) return courier.sent();
  return Failure("cannot tell whether %s rows were sent before the slot was walpost's",
                 HumanCount(in_doubt))
      .Detail("No record of them was found, but one may have expired or been compacted away.")
      .Hint(
          "Run walpost verify --repair --unproven to send them, or walpost init --existing skip to "
          "leave them.");
}

// Streaming needs no right to read the table, and rows without a receipt merely stay.
absl::StatusOr<uint64_t> ToleratingUnreadable(const Config& config,
                                              absl::StatusOr<uint64_t> settled) {
  if (config.postgres().existing_rows() != PostgresConfig::SKIP ||
      !AccessError.Is(settled.status()))
    return settled;
  LOG(WARNING) << "the rows that are left out get no receipts: " << OneLine(settled.status());
  return 0;
}

}  // namespace

absl::StatusOr<bool> HasUnsentRows(Connection& connection, const postgres::OutboxTable& table,
                                   const std::string& marker) {
  ASSIGN_OR_RETURN(const outbox::TableShape shape, postgres::DescribeTable(connection, table));
  ASSIGN_OR_RETURN(const std::string unsent, postgres::UnsentCondition(shape, marker));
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

absl::StatusOr<std::string> FindTableWithOlderRows(Connections& connections,
                                                   const std::set<uint32_t>& tables,
                                                   const std::string& marker) {
  ASSIGN_OR_RETURN(const std::vector<Selection> selections,
                   SelectAll(connections, marker, &tables));
  ASSIGN_OR_RETURN(Connection snapshot, OpenSnapshot(connections));
  ASSIGN_OR_RETURN(receipts::Vantage vantage, receipts::Vantage::Take(connections));
  const auto is_older = [](const Event& event) { return event.lacking() && !event.marked; };
  for (const Selection& selection : selections) {
    receipts::Census census(connections, snapshot, {&selection, 1}, vantage.stream.control.orders,
                            {.batch = kRowsInBatch});
    ASSIGN_OR_RETURN(const bool any, census.ReadNext());
    if (!any) continue;
    RETURN_IF_ERROR(receipts::Inquire(connections, vantage, census,
                                      {.slot = receipts::Inquiry::Slot::kIfPossible,
                                       .kafka = receipts::Inquiry::Kafka::kIfAllowed,
                                       .partial = true}));
    if (std::ranges::any_of(census.events().all(), is_older)) return selection.table.Display();
  }
  return "";
}

absl::StatusOr<uint64_t> CreateSlotAndSettle(Connections& connections, const std::string& marker) {
  const Config& config = connections.config();
  ASSIGN_OR_RETURN(const std::vector<Selection> selections, SelectAll(connections, marker));
  if (config.postgres().existing_rows() == PostgresConfig::SKIP) {
    RETURN_IF_ERROR(CheckFreeSlots(connections, 1));
    ASSIGN_OR_RETURN(postgres::Replication replication,
                     postgres::Replication::Open(config.postgres(), connections.stop()));
    ASSIGN_OR_RETURN(const auto slot, replication.CreateSlot(config.postgres().slot()));
    ASSIGN_OR_RETURN(Connection snapshot, OpenSnapshot(connections, slot.snapshot));
    return ToleratingUnreadable(config, SettleRows(connections, snapshot, selections, nullptr));
  }
  ASSIGN_OR_RETURN(PendingSlot pending, PendingSlot::Create(connections));
  ASSIGN_OR_RETURN(const uint64_t sent,
                   SettleRows(connections, pending.snapshot(), selections, nullptr));
  RETURN_IF_ERROR(pending.Keep(connections));
  return sent;
}

absl::StatusOr<uint64_t> Settle(Connections& connections, const std::set<uint32_t>& tables,
                                const std::string& marker) {
  ASSIGN_OR_RETURN(const std::vector<Selection> selections,
                   SelectAll(connections, marker, &tables));
  ASSIGN_OR_RETURN(Connection snapshot, OpenSnapshot(connections));
  ASSIGN_OR_RETURN(receipts::Vantage vantage, receipts::Vantage::Take(connections));
  RETURN_IF_ERROR(vantage.doubt);
  return ToleratingUnreadable(connections.config(),
                              SettleRows(connections, snapshot, selections, &vantage));
}

}  // namespace walpost::setup
