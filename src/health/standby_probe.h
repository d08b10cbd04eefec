#pragma once

#include <optional>

#include "command/connections.h"
#include "walpost/report/operations.pb.h"

namespace walpost::health {

// Finds out whether a standby could take over, since it does not otherwise use its mapping, its
// rights or the destination until it is too late.
class StandbyProbe {
 public:
  StandbyProbe(ConfigProvider provider, const Wiring& wiring, const StopFlag& stop)
      : provider_(std::move(provider)), wiring_(wiring), stop_(stop) {}

  // What stands in the way, if anything. It blocks.
  report::Diagnosis Look();

 private:
  absl::Status CheckPostgres(const Config& config);
  absl::Status CheckKafka(const Config& config);

  const ConfigProvider provider_;
  const Wiring& wiring_;
  const StopFlag& stop_;
  // Kept only while they work, so that new credentials are picked up.
  std::optional<Connections> connections_;
  absl::Time next_check_ = absl::InfinitePast();  // Of PostgreSQL, which costs more.
};

}  // namespace walpost::health
