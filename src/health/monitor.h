#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/worker.h"
#include "command/wiring.h"
#include "config/provider.h"
#include "health/health.h"
#include "health/http_server.h"
#include "health/systemd.h"
#include "outbox/mapper.h"

namespace walpost::health {

// Tells the outside how the relay is doing: over HTTP, to the status command, and to systemd. It
// works from a copy of what the relay's thread gives it, whatever the source of events.
class Monitor {
 public:
  static absl::StatusOr<std::unique_ptr<Monitor>> Start(const ConfigProvider& provider,
                                                        const outbox::Mapper& mapper,
                                                        const Wiring& wiring);

  // Call at each turn of the relay's loop, and at least once a second. It costs a short copy.
  void Publish(const relay::Progress& progress);
  void ObserveCoverage(const absl::Status& problem);
  // Takes what a side connection saw of the server.
  void Observe(const absl::StatusOr<relay::ServerFacts>& server);

 private:
  Monitor(ConfigProvider provider, const Config& config, const outbox::Mapper& mapper,
          const Wiring& wiring);
  Health Snapshot() const;
  report::RelayStatus Judge(const Health& health) const;
  HttpResponse Answer(HttpRequest request) const;
  void KeepCounting(const StopFlag& stop);
  absl::Status AnswerRollCalls(const StopFlag& stop);
  void ProbeStandby(const Wiring& wiring, const StopFlag& stop);

  const ConfigProvider provider_;
  const std::string name_;
  const std::string connector_;
  const std::shared_ptr<const outbox::EncryptedFields> encrypted_fields_;
  SystemdWatchdog watchdog_;
  bool checked_wal_cap_ = false;
  std::atomic<uint64_t> events_per_second_ = 0;

  mutable std::mutex mutex_;
  Health health_;

  // The threads come last, so that they end first.
  std::unique_ptr<HttpServer> http_;
  std::optional<Worker> counter_;
  std::optional<Worker> roll_calls_;
  std::optional<Worker> standby_probe_;
};

}  // namespace walpost::health
