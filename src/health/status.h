#pragma once

#include <optional>

#include "health/status_facts.h"
#include "walpost/report/operations.pb.h"

namespace walpost::health {

// Names the bottleneck. Pure.
report::StatusReport JudgeStatus(const Config& config, const StatusFacts& observed);

// What stops a topic that exists from taking records, if anything does. Pure.
report::Diagnosis JudgeTopic(const TopicFacts& topic);
// An error if the topic's largest event is over its limit. Pure.
absl::Status JudgeEventSize(const TopicFacts& topic);

// The diagnosis as an error of the kind that gives its exit code; OK for a healthy report.
absl::Status VerdictOf(const report::StatusReport& report);

// Takes one status after another, keeping its connections for as long as they work.
class StatusReader {
 public:
  StatusReader(Config config, const Wiring& wiring, const StopFlag& stop)
      : config_(std::move(config)), wiring_(wiring), stop_(stop) {}

  report::StatusReport Read();

 private:
  const Config config_;
  const Wiring& wiring_;
  const StopFlag& stop_;
  std::optional<Connections> connections_;
  // The last look into the slot, which is too costly to repeat every second.
  StatusFacts peeked_;
};

}  // namespace walpost::health
