#include "retention/retention.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/status.h"
#include "base/units.h"
#include "config/duration.h"
#include "retention/prune.h"

namespace walpost::retention {
namespace {

// Time for the relay to start, yet short enough for one that is restarted often.
constexpr absl::Duration kFirstRound = absl::Seconds(5);
constexpr absl::Duration kShortestInterval = absl::Milliseconds(100);

absl::Status PruneOnce(const ConfigProvider& provider, const Wiring& wiring,
                       const PruneOptions& options, const StopFlag& stop) {
  ASSIGN_OR_RETURN(Config config, provider());
  Connections connections(std::move(config), wiring, stop);
  ASSIGN_OR_RETURN(const report::PruneReport report, Prune(connections, options));
  LOG_IF(INFO, report.removed() > 0)
      << "pruned rows created before " << report.cutoff() << ": " << HumanCount(report.removed());
  for (const std::string& name : report.partitions_created())
    LOG(INFO) << "created partition " << name;
  for (const std::string& name : report.partitions_dropped())
    LOG(INFO) << "dropped partition " << name;
  for (const std::string& note : report.notes()) LOG(WARNING) << "retention: " << note;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Worker>> StartRetention(const ConfigProvider& provider,
                                                       const Wiring& wiring) {
  ASSIGN_OR_RETURN(const Config config, provider());
  const RetentionConfig& retention = config.retention();
  if (!retention.has_older_than()) return nullptr;
  const PruneOptions options{.older_than = config::ToDuration(retention.older_than()),
                             .archive = {retention.archive_table(),
                                         retention.archive_file(),
                                         {retention.redact().begin(), retention.redact().end()}}};
  RETURN_IF_ERROR(WithContext(CheckArchiveOptions(options.archive), "retention"));
  if (config.outbox().columns().created().empty()) {
    return ConfigError("retention.older_than is set, but outbox.columns.created is not")
        .Hint("Set it to the column that tells when a row was written, such as created_at.");
  }
  const absl::Duration interval =
      std::max(config::ToDuration(retention.interval()), kShortestInterval);
  return std::make_unique<Worker>([=, &wiring](const StopFlag& stop) {
    Budget searches;
    PruneOptions round = options;
    round.routine = &searches;
    for (absl::Duration wait = std::min(interval, kFirstRound); stop.Sleep(wait); wait = interval) {
      const absl::Status status = PruneOnce(provider, wiring, round, stop);
      LOG_IF(WARNING, !status.ok() && !stop.raised()) << "retention: " << OneLine(status);
    }
  });
}

}  // namespace walpost::retention
