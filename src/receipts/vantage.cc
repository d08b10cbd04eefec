#include "receipts/vantage.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "command/delivered.h"
#include "postgres/inspect.h"
#include "quarantine/tables.h"
#include "relay/continuity.h"

namespace walpost::receipts {

absl::Status CheckQuarantineKept(Connections& connections, const relay::ControlState& control) {
  const Lsn expected{control.checkpoint ? control.checkpoint->parked_lsn() : 0};
  if (!expected) return absl::OkStatus();
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(const Lsn found, quarantine::ReadParkedMark(*connection, connections.config()));
  return relay::JudgeQuarantine(expected, found);
}

bool OnlySlotMoved(const StreamFacts& stream) {
  std::optional<Checkpoint> moved = stream.control.checkpoint;
  const std::optional<relay::SlotFacts>& slot = stream.server.slot;
  if (!moved || !slot || slot->confirmed <= Lsn{moved->position()}) return false;
  moved->set_position(slot->confirmed.value);
  return stream.server.setup.ok() && relay::JudgeContinuity(stream.server, moved).ok();
}

bool IsReshaped(const Roster::Outbox& known, const relay::RelationFacts& outbox) {
  return known.schema() != outbox.schema || known.name() != outbox.name ||
         (known.oid() == outbox.oid && known.columns() != outbox.columns);
}

absl::Time ReceiptsBegin(const StreamFacts& stream, absl::Time kept_since) {
  if (!stream.control.keeps_receipts()) return absl::InfiniteFuture();
  const Roster* const roster = stream.control.RosterOf(stream.server.origin);
  const int64_t since_us = stream.control.checkpoint->receipts_since_us();
  if (roster == nullptr) return std::max(kept_since, absl::FromUnixMicros(since_us));
  absl::flat_hash_map<uint32_t, const Roster::Outbox*> known;
  for (const Roster::Outbox& outbox : roster->outboxes()) known[outbox.oid()] = &outbox;
  for (const relay::RelationFacts& relation : stream.server.relations) {
    const auto before = known.find(relation.oid);
    if (relation.oid == relation.outbox_oid && before != known.end() &&
        IsReshaped(*before->second, relation)) {
      return absl::InfiniteFuture();
    }
  }
  return std::max(kept_since, absl::FromUnixMicros(std::max(since_us, roster->reshaped_at_us())));
}

absl::StatusOr<Vantage> Vantage::Take(Connections& connections) {
  Vantage vantage{.polled = connections.config().source() == Config::POLL};
  if (vantage.polled) {
    ASSIGN_OR_RETURN(vantage.stream.control, connections.ReadControl());
    return vantage;
  }
  ASSIGN_OR_RETURN(postgres::Connection* const connection, connections.Postgres());
  ASSIGN_OR_RETURN(vantage.end, postgres::CaughtUpPosition(*connection));
  ASSIGN_OR_RETURN(vantage.stream, connections.ReadStream());
  const StreamFacts& stream = vantage.stream;
  const absl::StatusOr<Lsn> delivered = DeliveredUpTo(stream);
  vantage.doubt = delivered.status();
  vantage.passed = delivered.ok() ? vantage.end <= *delivered : !OnlySlotMoved(stream);
  const absl::Status kept = CheckQuarantineKept(connections, stream.control);
  if (!ContinuityError.Is(kept)) RETURN_IF_ERROR(kept);
  vantage.doubt.Update(kept);

  const absl::StatusOr<absl::Time> kept_since = (*connections.Store())->ReceiptsKeptSince();
  if (AccessError.Is(kept_since.status())) return vantage;
  RETURN_IF_ERROR(kept_since.status());
  vantage.receipts_begin = ReceiptsBegin(stream, *kept_since);
  if (stream.control.roster &&
      vantage.receipts_begin == absl::FromUnixMicros(stream.control.roster->proven_since_us())) {
    vantage.receipts_begin = absl::InfinitePast();
  }
  return vantage;
}

absl::Status Vantage::Await(Connections& connections, absl::Duration patience) {
  if (passed || polled || !doubt.ok() || stream.server.slot->holder_pid == 0 ||
      stream.control.orders.pause) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(passed, AwaitDelivered(connections, end, patience));
  return absl::OkStatus();
}

}  // namespace walpost::receipts
