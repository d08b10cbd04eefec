#pragma once

#include <functional>
#include <string>

#include "command/connections.h"
#include "debezium/connector.h"
#include "postgres/wal/peek.h"
#include "walpost/report/switch.pb.h"

// Moving a slot between Debezium and walpost. Each direction is safe to interrupt and to repeat.
namespace walpost::debezium {

struct SwitchOptions {
  std::string connect_url;
  absl::Duration timeout;  // For each wait.
  bool force = false;
  // Asked once the checks have passed, before anything is changed.
  std::function<bool(const std::string& consequence)> confirm;
  // Shows the operator a step to take.
  std::function<void(const std::string& step)> instruct;
};

// Stops the connector, and writes the checkpoint from which `run` carries on exactly where it did.
absl::StatusOr<report::SwitchReport> Takeover(Connections& connections,
                                              const SwitchOptions& options);
// Waits for the relay to stop, leaves the slot at the end of the last transaction that Kafka has,
// retires the checkpoint, and has the connector carry on from there.
absl::StatusOr<report::SwitchReport> Handback(Connections& connections,
                                              const SwitchOptions& options);

// What both directions share.
class Switch {
 public:
  enum class Holder : uint8_t { kNobody, kDebezium, kOther };

  // Locks the slot against other commands, and fails unless it could be streamed from.
  static absl::StatusOr<Switch> Begin(Connections& connections, const SwitchOptions& options);

  const Connector& connector() const { return connector_; }
  // As they were at the beginning.
  const StreamFacts& stream() const { return stream_; }
  Holder holder() const { return holder_; }

  absl::StatusOr<Holder> ReadHolder() const;
  absl::Status Confirm(const std::string& consequence) const;
  // `what` follows "waiting for".
  absl::Status Await(const std::string& what,
                     const std::function<absl::StatusOr<bool>()>& done) const;
  // Through the API. Does nothing to a connector that is stopped.
  absl::Status StopConnector() const;

  using Watch = std::function<bool(const relay::Item&, relay::Position, const pgoutput::Frame&)>;
  // Reads a copy of the slot up to the present, or until either function gives false.
  absl::Status Peek(const LastDelivered& after, const Watch& watch,
                    const std::function<bool(const postgres::PeekedEvent&)>& visit) const;

  // Fills in what every report has.
  absl::StatusOr<report::SwitchReport> Finish(report::SwitchReport report) const;

 private:
  Switch(Connections& connections, const SwitchOptions& options, Connector connector)
      : connections_(&connections), options_(&options), connector_(std::move(connector)) {}

  Connections* connections_;
  const SwitchOptions* options_;
  Connector connector_;
  StreamFacts stream_;
  Holder holder_ = Holder::kNobody;
};

// Whether there is a checkpoint that a relay would carry on from.
bool IsLive(const StreamFacts& stream);

}  // namespace walpost::debezium
