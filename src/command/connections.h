#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/wakeup.h"
#include "command/wiring.h"
#include "outbox/mapper.h"
#include "postgres/catalog.h"
#include "postgres/connection.h"
#include "relay/facts.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {
class Client;
}

namespace walpost {

// The slot and the checkpoint, read in the order that is safe beside a live relay.
struct StreamFacts {
  relay::ServerFacts server;
  relay::ControlState control;
};

// What a command works with. Each part is opened when first asked for, and then kept.
class Connections {
 public:
  Connections(Config config, const Wiring& wiring, const StopFlag& stop,
              absl::Duration timeout = postgres::Connection::kDefaultTimeout);
  ~Connections();

  const Config& config() const { return config_; }
  const Wiring& wiring() const { return wiring_; }
  const Destination& destination() const { return wiring_.destination(config_); }
  outbox::TopicRules topic_rules() const { return destination().topic_rules(config_); }
  const StopFlag& stop() const { return stop_; }
  // Keeps the connection to PostgreSQL, whose settings must not have changed.
  void Reconfigure(Config config);

  absl::StatusOr<postgres::Connection*> Postgres();
  absl::StatusOr<relay::ControlStore*> Store();
  // For questions about topics.
  absl::StatusOr<kafka::Client*> Kafka();
  absl::StatusOr<outbox::Mapper*> Mapper();

  // Fails if a configured table does not exist.
  absl::StatusOr<std::vector<postgres::OutboxTable>> Tables();
  absl::StatusOr<relay::ServerFacts> Inspect();
  absl::StatusOr<StreamFacts> ReadStream();

  absl::StatusOr<relay::ControlState> ReadControl();
  absl::Status Write(const ControlRecord& record);

  // Waits until no other command is changing this slot, and keeps others out until this one ends.
  absl::Status LockSlot();
  // Deliberately replaces the checkpoint with what `make` gives for the server as it is then. Fails
  // with InUse if a relay holds the slot. Any receipts_generation but zero becomes the new
  // generation.
  absl::Status RewriteCheckpoint(const std::function<Checkpoint(const StreamFacts&)>& make);

 private:
  Config config_;
  const Wiring& wiring_;
  const StopFlag& stop_;
  const absl::Duration timeout_;
  std::optional<postgres::Connection> postgres_;
  std::unique_ptr<relay::ControlStore> store_;
  std::unique_ptr<kafka::Client> kafka_;
  std::unique_ptr<outbox::Mapper> mapper_;
};

// The errors of commands that work only on the WAL, or only with Kafka.
absl::Status RequireWalSource(const Config& config);
absl::Status RequireKafka(const Config& config);

// The error for a command that needs the slot to be idle.
absl::Status SlotIsHeld(const relay::ServerFacts& server);

}  // namespace walpost
