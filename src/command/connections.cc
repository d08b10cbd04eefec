#include "command/connections.h"

#include <glog/logging.h>

#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "config/control.h"
#include "kafka/client.h"
#include "postgres/inspect.h"

namespace walpost {

Connections::Connections(Config config, const Wiring& wiring, const StopFlag& stop,
                         absl::Duration timeout)
    : config_(std::move(config)), wiring_(wiring), stop_(stop), timeout_(timeout) {}

Connections::~Connections() = default;

void Connections::Reconfigure(Config config) {
  if (config.name() != config_.name()) store_.reset();
  mapper_.reset();
  config_ = std::move(config);
}

absl::StatusOr<postgres::Connection*> Connections::Postgres() {
  if (!postgres_) {
    ASSIGN_OR_RETURN(postgres_,
                     postgres::Connection::Open(config_.postgres(), stop_,
                                                postgres::Connection::Kind::kSql, timeout_));
  }
  return &*postgres_;
}

absl::StatusOr<relay::ControlStore*> Connections::Store() {
  if (store_ == nullptr) {
    ASSIGN_OR_RETURN(store_, wiring_.store(config_, stop_, timeout_));
  }
  return store_.get();
}

absl::StatusOr<kafka::Client*> Connections::Kafka() {
  if (kafka_ == nullptr) {
    ASSIGN_OR_RETURN(kafka_, kafka::Client::Open(config_.kafka(), kafka::Client::Role::kAdmin));
  }
  return kafka_.get();
}

absl::StatusOr<relay::ControlState> Connections::ReadControl() {
  RETURN_IF_ERROR(Store().status());
  return store_->Read();
}

absl::Status Connections::Write(const ControlRecord& record) {
  RETURN_IF_ERROR(Store().status());
  return store_->Write(record);
}

absl::StatusOr<outbox::Mapper*> Connections::Mapper() {
  if (mapper_ == nullptr) {
    ASSIGN_OR_RETURN(mapper_, outbox::Mapper::Create(config_, topic_rules()));
  }
  return mapper_.get();
}

absl::StatusOr<std::vector<postgres::OutboxTable>> Connections::Tables() {
  RETURN_IF_ERROR(Mapper().status());
  RETURN_IF_ERROR(Postgres().status());
  ASSIGN_OR_RETURN(postgres::OutboxTables tables,
                   postgres::FindOutboxTables(*postgres_, config_, *mapper_));
  RETURN_IF_ERROR(tables.missing);
  return std::move(tables.found);
}

absl::StatusOr<relay::ServerFacts> Connections::Inspect() {
  RETURN_IF_ERROR(RequireWalSource(config_));
  RETURN_IF_ERROR(Mapper().status());
  RETURN_IF_ERROR(Postgres().status());
  return postgres::InspectWithHistory(*postgres_, config_, *mapper_, stop_);
}

absl::StatusOr<StreamFacts> Connections::ReadStream() {
  RETURN_IF_ERROR(Store().status());
  StreamFacts stream;
  ASSIGN_OR_RETURN(stream.server, Inspect());
  ASSIGN_OR_RETURN(stream.control, store_->Read());
  return stream;
}

absl::Status Connections::LockSlot() {
  RETURN_IF_ERROR(Postgres().status());
  bool first = true;
  const auto lock = [&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(
        const postgres::Result locked,
        postgres_->Query("SELECT pg_try_advisory_lock(hashtext('walpost'), hashtext($1))",
                         {config_.postgres().slot()}));
    LOG_IF(INFO, !locked[0].Bool(0) && std::exchange(first, false))
        << "waiting for another walpost command that is changing slot "
        << Quoted(config_.postgres().slot());
    return locked[0].Bool(0);
  };
  return Await(stop_, absl::InfiniteDuration(), lock).status();
}

absl::Status Connections::RewriteCheckpoint(
    const std::function<Checkpoint(const StreamFacts&)>& make) {
  RETURN_IF_ERROR(Store().status());
  ASSIGN_OR_RETURN(const uint64_t generation, store_->Claim());
  // A relay that takes the slot after this look claims a higher generation, and so wins.
  ASSIGN_OR_RETURN(const StreamFacts stream, ReadStream());
  if (stream.server.slot && stream.server.slot->holder_pid != 0) return SlotIsHeld(stream.server);
  ControlRecord record;
  Checkpoint& checkpoint = *record.mutable_checkpoint() = make(stream);
  checkpoint.set_generation(generation);
  // Whoever streams after a retirement stores no receipts.
  const bool keeps_receipts = checkpoint.receipts_generation() != 0 && !checkpoint.retired();
  checkpoint.set_receipts_generation(keeps_receipts ? generation : 0);
  return store_->Write(record);
}

absl::Status RequireWalSource(const Config& config) {
  if (config.source() == Config::WAL) return absl::OkStatus();
  return ConfigError("this command works on a replication slot, and source: poll has none")
      .Hint("If the server has logical replication, add --set source=wal.");
}

absl::Status RequireKafka(const Config& config) {
  if (config::SendsToKafka(config)) return absl::OkStatus();
  return ConfigError("this command needs destination: kafka");
}

absl::Status SlotIsHeld(const relay::ServerFacts& server) {
  return InUse("replication slot %s is in use", Quoted(server.origin.slot()))
      .Detail("Server process %d streams from it.", server.slot->holder_pid)
      .Hint("Stop the relay and its standbys, or the connector, then try again.");
}

}  // namespace walpost
