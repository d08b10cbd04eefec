#include "health/monitor.h"

#include <glog/logging.h>
#include <unistd.h>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "base/version.h"
#include "config/control.h"
#include "health/connect_probes.h"
#include "health/metrics.h"
#include "health/report_json.h"
#include "health/roll_call.h"
#include "health/standby_probe.h"
#include "walpost/config.pb.h"

namespace walpost::health {
namespace {

constexpr absl::Duration kInterval = absl::Seconds(1);

// The relay logs its changes of state, but a stall changes none.
void LogStall(const report::RelayStatus& status, std::string& logged) {
  if (status.state() != "streaming") return logged.clear();
  const report::Diagnosis& diagnosis = status.diagnosis();
  if (std::exchange(logged, diagnosis.message()) == diagnosis.message()) return;
  LOG_IF(INFO, status.ready()) << "events are getting through again";
  LOG_IF(WARNING, !status.ready())
      << "stalled: " << diagnosis.message() << ". " << diagnosis.hint();
}

}  // namespace

Monitor::Monitor(ConfigProvider provider, const Config& config, const outbox::Mapper& mapper,
                 const Wiring& wiring)
    : provider_(std::move(provider)),
      name_(config.name()),
      connector_(config.debezium().connector().empty() ? name_ : config.debezium().connector()),
      encrypted_fields_(mapper.encrypted_fields()),
      health_(MonotonicNow(), {wiring.destination(config).name, config::SendsToKafka(config),
                               config::StoresInPostgres(config), config.source() == Config::POLL}) {
}

absl::StatusOr<std::unique_ptr<Monitor>> Monitor::Start(const ConfigProvider& provider,
                                                        const outbox::Mapper& mapper,
                                                        const Wiring& wiring) {
  ASSIGN_OR_RETURN(const Config config, provider());
  std::unique_ptr<Monitor> monitor(new Monitor(provider, config, mapper, wiring));
  Monitor* const self = monitor.get();
  if (const std::string& listen = config.http().listen(); !listen.empty()) {
    ASSIGN_OR_RETURN(self->http_, HttpServer::Start(listen, [self](const HttpRequest& request) {
                       return self->Answer(request);
                     }));
    LOG(INFO) << "serving /healthz, /readyz, /status and /metrics on " << listen;
    self->standby_probe_.emplace(
        [self, &wiring](const StopFlag& stop) { self->ProbeStandby(wiring, stop); });
  } else {
    self->health_.NoteStandby({});
  }
  self->counter_.emplace([self](const StopFlag& stop) { self->KeepCounting(stop); });
  self->roll_calls_.emplace([self](const StopFlag& stop) {
    // The relay's own connections report why PostgreSQL cannot be reached.
    Retry(
        stop, [&] { return self->AnswerRollCalls(stop); },
        [](const absl::Status&, bool) { return true; })
        .IgnoreError();
  });
  // The first turn of the loop may wait long for a server.
  self->Publish({});
  return monitor;
}

void Monitor::Publish(const relay::Progress& progress) {
  const absl::Time now = MonotonicNow();
  watchdog_.Feed(now, relay::StateName(progress.state));
  const std::scoped_lock lock(mutex_);
  health_.NoteProgress(progress, now);
}

void Monitor::Observe(const absl::StatusOr<relay::ServerFacts>& server) {
  if (server.ok() && server->slot && server->slot->invalidated.empty() &&
      !std::exchange(checked_wal_cap_, true)) {
    LOG_IF(WARNING, !server->slot->safe_wal_bytes) << OneLine(NoWalCap());
  }
  const std::scoped_lock lock(mutex_);
  health_.NoteServer(server, MonotonicNow());
}

void Monitor::ObserveCoverage(const absl::Status& problem) {
  const std::scoped_lock lock(mutex_);
  health_.NoteCoverage(problem);
}

Health Monitor::Snapshot() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

report::RelayStatus Monitor::Judge(const Health& health) const {
  static const std::string kHost = HostName();
  report::RelayStatus status = health.Judge(MonotonicNow(), absl::Now());
  status.set_name(name_);
  status.set_host(kHost);
  status.set_version(Version());
  status.set_events_per_second(events_per_second_);
  return status;
}

HttpResponse Monitor::Answer(HttpRequest request) const {
  std::string& path = request.path;
  if (path.size() > 1 && path.back() == '/') path.pop_back();
  const Health health = Snapshot();
  const report::RelayStatus status = Judge(health);
  // The paths under /q are Debezium Server's.
  if (path == "/healthz" || path == "/q/health/live") {
    if (health.Alive(MonotonicNow())) return {.body = "alive\n"};
    return {.code = 503, .body = "the relay's loop has hung\n"};
  }
  if (path == "/readyz" || path == "/q/health" || path == "/q/health/ready") {
    if (status.ready()) return {.body = "ready: " + status.state() + "\n"};
    return {.code = 503,
            .body = absl::StrFormat("not ready: %s: %s\n", status.state(),
                                    status.diagnosis().message())};
  }
  if (path == "/status") return {200, "application/json", ReportJson(status) + "\n"};
  if (path == "/metrics") {
    return {200, "text/plain; version=0.0.4; charset=utf-8",
            MetricsText(status, health.progress().latency, *encrypted_fields_)};
  }
  return AnswerAsConnect(request, connector_, status);
}

void Monitor::KeepCounting(const StopFlag& stop) {
  uint64_t counted = 0;
  std::string logged;
  for (absl::Time counted_at = MonotonicNow(); stop.Sleep(kInterval);) {
    const Health health = Snapshot();
    const absl::Time now = MonotonicNow();
    const uint64_t delivered = health.progress().delivered;
    events_per_second_ =
        static_cast<uint64_t>(static_cast<double>(delivered - std::exchange(counted, delivered)) /
                              absl::ToDoubleSeconds(now - std::exchange(counted_at, now)));
    LogStall(Judge(health), logged);
  }
}

absl::Status Monitor::AnswerRollCalls(const StopFlag& stop) {
  constexpr absl::Duration kSignOfLife = absl::Seconds(5);
  ASSIGN_OR_RETURN(const Config config, provider_());
  ASSIGN_OR_RETURN(auto connection, postgres::Connection::Open(config.postgres(), stop));
  RETURN_IF_ERROR(JoinRoll(connection, name_));
  while (true) {
    ASSIGN_OR_RETURN(const auto calls, connection.AwaitNotifications(MonotonicNow() + kSignOfLife));
    RETURN_IF_ERROR(calls.empty() ? connection.Execute("")
                                  : AnswerRollCall(connection, Judge(Snapshot())));
  }
}

void Monitor::ProbeStandby(const Wiring& wiring, const StopFlag& stop) {
  std::optional<StandbyProbe> probe;
  for (relay::State state = relay::State::kStarting;
       stop.Sleep(state == relay::State::kStarting ? kInterval / 10 : kInterval);) {
    state = Snapshot().progress().state;
    if (state != relay::State::kStandby) {
      probe.reset();
      continue;
    }
    if (!probe) probe.emplace(provider_, wiring, stop);
    report::Diagnosis obstacle = probe->Look();
    const std::scoped_lock lock(mutex_);
    health_.NoteStandby(std::move(obstacle));
  }
}

}  // namespace walpost::health
