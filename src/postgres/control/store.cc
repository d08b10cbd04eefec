#include "postgres/control/store.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "outbox/receipt.h"
#include "postgres/quote.h"

namespace walpost::postgres {
namespace {

// Orders announce themselves. This finds a dead connection, and rows that were changed by hand.
constexpr absl::Duration kLookInterval = absl::Seconds(5);

// One statement, so that a frozen writer holds no lock.
constexpr const char* kPut = R"sql(
INSERT INTO {control} AS old VALUES ($1, sha256($2::bytea), $2, $3, 1, $4)
ON CONFLICT (relay, key_hash) DO UPDATE SET revision = old.revision + 1, record = excluded.record
RETURNING revision)sql";

constexpr const char* kVersion = R"sql(
SELECT count(*) || ' ' || coalesce(sum(revision), 0) FROM {control}
WHERE relay = $1 AND generation IS NULL)sql";

constexpr const char* kRemoveSuperseded = R"sql(
DELETE FROM {control}
WHERE relay = $1 AND generation < (SELECT max(generation) FROM {control} WHERE relay = $1))sql";

}  // namespace

absl::StatusOr<std::unique_ptr<relay::ControlStore>> Store::Open(const Config& config,
                                                                 const StopFlag& stop,
                                                                 absl::Duration timeout) {
  return std::unique_ptr<Store>(new Store(config, stop, timeout));
}

Store::Store(const Config& config, const StopFlag& stop, absl::Duration timeout)
    : tables_(config, stop, timeout),
      channel_(absl::StrFormat("walpost_control_%016x", outbox::StableHash(config.name()))) {}

absl::StatusOr<std::string> Store::ReadVersion() {
  ASSIGN_OR_RETURN(const bool exist, tables_.Exist());
  if (!exist) return "";
  ASSIGN_OR_RETURN(const Result version, tables_.Query(kVersion));
  return version[0].Text(0);
}

absl::StatusOr<relay::ControlState> Store::Read() {
  ASSIGN_OR_RETURN(version_told_, ReadVersion());
  relay::ControlRecords records(tables_.config().name());
  if (!version_told_.empty()) {
    ASSIGN_OR_RETURN(const Result rows,
                     tables_.Query("SELECT key, record FROM {control} WHERE relay = $1"));
    for (const Result::Row row : rows)
      records.Apply(FromBytea(row.View(0)), FromBytea(row.View(1)));
  }
  RETURN_IF_ERROR(records.Check("table " + Printable(tables_.control()), "Delete that row."));
  relay::ControlState state = records.state();
  state.awaited = awaited_;
  return state;
}

absl::StatusOr<uint64_t> Store::Put(const ControlRecord& record) {
  RETURN_IF_ERROR(Prepare());
  const auto [key, value] = relay::ControlRecords(tables_.config().name()).Encode(record);
  std::optional<std::string> generation;
  if (record.has_checkpoint()) generation = absl::StrCat(record.checkpoint().generation());
  ASSIGN_OR_RETURN(const Result put,
                   tables_.Query(kPut, {ToBytea(key), generation, ToBytea(value)}));
  if (!record.has_checkpoint() && record.body_case() != ControlRecord::BODY_NOT_SET)
    Notify("").IgnoreError();
  return put[0].Int(0);
}

absl::StatusOr<uint64_t> Store::Claim() {
  RETURN_IF_ERROR(Prepare());
  tables_.Pin();
  ASSIGN_OR_RETURN(const uint64_t claims, Put({}));
  claimed_ = true;
  // The claim's row may have been deleted by hand.
  ASSIGN_OR_RETURN(const Result highest,
                   tables_.Query("SELECT max(generation) FROM {control} WHERE relay = $1"));
  return std::max<uint64_t>(claims, highest[0].Int(0) + 1);
}

absl::Status Store::Tidy() {
  RETURN_IF_ERROR(tables_.Query(kRemoveSuperseded).status());
  return receipts_.Tidy();
}

// In a transaction of its own: one that waited for a standby would hold up everybody's NOTIFY.
absl::Status Store::Notify(const std::string& payload) {
  ASSIGN_OR_RETURN(Connection* const connection, tables_.Connect());
  return connection->Notify(channel_, payload);
}

absl::StatusOr<std::optional<relay::ControlState>> Store::Follow(const Wakeup& interrupt) {
  ASSIGN_OR_RETURN(Connection* const connection, tables_.Connect());
  if (!next_look_) {
    tables_.Pin();
    RETURN_IF_ERROR(connection->Listen(channel_));
    next_look_ = absl::InfinitePast();
  }
  ASSIGN_OR_RETURN(const auto notes, connection->AwaitNotifications(*next_look_, interrupt.fd()));
  if (notes.empty() && MonotonicNow() < *next_look_) return std::nullopt;
  next_look_ = MonotonicNow() + kLookInterval;
  const Lsn before = awaited_;
  for (const Connection::Notification& note : notes)
    awaited_ = Lsn::Parse(note.payload).value_or(awaited_);
  ASSIGN_OR_RETURN(const std::string version, ReadVersion());
  if (claimed_ && version.starts_with("0 ")) return Outage("the control store has been emptied");
  if (version == version_told_ && awaited_ == before) return std::nullopt;
  return Read();
}

}  // namespace walpost::postgres
