#pragma once

#include <string>

#include "health/doctor.h"

// The parts of JudgeDoctorFacts. All are pure.
namespace walpost::health {

// Collects the findings of one check after another.
class Findings {
 public:
  // A check that then finds nothing is reported as passed, in these words.
  void Begin(const std::string& check, const std::string& passed);
  // These do nothing with an OK status.
  void Fail(const absl::Status& problem) { Add(report::Finding::ERROR, problem); }
  void Warn(const absl::Status& problem) { Add(report::Finding::WARNING, problem); }

  report::DoctorReport Take();

 private:
  void Add(report::Finding::Severity severity, const absl::Status& problem);

  report::DoctorReport report_;
  std::string check_;
};

// Empty if the server has no such setting.
std::string SettingOf(const ServerSettings& settings, const std::string& name);

void CheckPostgres(const Config& config, const DoctorFacts& facts, Findings& findings);
void CheckKafka(const Config& config, const DoctorFacts& facts, Findings& findings);
// These need PostgreSQL's facts.
void CheckPrivacy(const PostgresFacts& postgres, Findings& findings);
void CheckFailover(const DoctorFacts& facts, Findings& findings);
void CheckUpgrade(const DoctorFacts& facts, Findings& findings);

}  // namespace walpost::health
