#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "debezium/connect_api.h"
#include "debezium/offset.h"
#include "walpost/config.pb.h"

namespace walpost::debezium {

// The Debezium connector that the configuration names: through Kafka Connect's REST API if there
// is a URL for it, else through the offsets topic and the operator.
class Connector {
 public:
  // Fails if the live connector reads another slot than the configured one.
  static absl::StatusOr<Connector> Find(const Config& config, const std::string& connect_url,
                                        const StopFlag& stop);

  const DebeziumConfig& facts() const { return facts_; }
  // `connector "orders"`, for messages.
  std::string Display() const;
  // Null if the operator has to take each step.
  const ConnectApi* api() const { return api_ ? &*api_ : nullptr; }

  bool offset_is_readable() const;
  // Nothing if none is stored, or if it is not readable.
  absl::StatusOr<std::optional<Offset>> ReadOffset() const;

  struct State {
    bool stopped = false;  // And its task is gone.
    bool running = false;  // And so is its task.
    std::string failure;   // The first line of its stack trace.
  };
  // These need the API.
  absl::StatusOr<State> ReadState() const;
  absl::StatusOr<std::vector<std::string>> Topics() const;

 private:
  Connector(const Config& config, const StopFlag& stop)
      : config_(&config), stop_(&stop), facts_(config.debezium()) {}
  absl::Status LearnFacts();
  absl::StatusOr<config::Node> OffsetFromApi() const;
  absl::StatusOr<config::Node> OffsetFromTopic() const;

  const Config* config_;
  const StopFlag* stop_;
  DebeziumConfig facts_;
  std::optional<ConnectApi> api_;
};

}  // namespace walpost::debezium
