#include "health/standby_probe.h"

#include "base/clock.h"
#include "base/status.h"
#include "config/control.h"
#include "health/health.h"
#include "kafka/admin.h"
#include "postgres/wal/replication.h"

namespace walpost::health {
namespace {

using report::Diagnosis;

constexpr absl::Duration kTimeout = absl::Seconds(3);
constexpr absl::Duration kCheckInterval = absl::Minutes(1);

}  // namespace

absl::Status StandbyProbe::CheckPostgres(const Config& config) {
  if (MonotonicNow() < next_check_) return absl::OkStatus();
  Connections brief(config, wiring_, stop_, kTimeout);
  ASSIGN_OR_RETURN(const auto tables, brief.Tables());
  for (const postgres::OutboxTable& table : tables)
    RETURN_IF_ERROR(CheckColumns(**brief.Postgres(), config, table, **brief.Mapper()));
  if (config.source() == Config::WAL)
    RETURN_IF_ERROR(postgres::Replication::Open(config.postgres(), stop_).status());
  if (config::StoresInPostgres(config)) RETURN_IF_ERROR(brief.ReadControl().status());
  next_check_ = MonotonicNow() + kCheckInterval;
  return absl::OkStatus();
}

absl::Status StandbyProbe::CheckKafka(const Config& config) {
  if (!config::SendsToKafka(config)) return absl::OkStatus();
  if (!connections_) connections_.emplace(config, wiring_, stop_, kTimeout);
  ASSIGN_OR_RETURN(kafka::Client* const client, connections_->Kafka());
  kafka::Admin admin(*client, stop_, kTimeout);
  return config::StoresInPostgres(config)
             ? admin.ListTopics().status()
             : admin.Describe(config.kafka().checkpoint_topic()).status();
}

Diagnosis StandbyProbe::Look() {
  const absl::StatusOr<Config> config = provider_();
  if (!config.ok()) return Diagnose(Diagnosis::SETUP, config.status());
  if (const absl::Status fit = CheckPostgres(*config); !fit.ok())
    return DiagnoseOutage(ConfigError.Is(fit) ? Diagnosis::SETUP : Diagnosis::POSTGRES, fit);
  const absl::Status reached = CheckKafka(*config);
  if (reached.ok()) return {};
  connections_.reset();
  return DiagnoseOutage(Diagnosis::KAFKA, reached);
}

}  // namespace walpost::health
