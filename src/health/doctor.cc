#include "health/doctor.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "config/control.h"
#include "health/doctor_checks.h"
#include "health/health.h"
#include "health/status.h"
#include "relay/continuity.h"

namespace walpost::health {
namespace {

using report::Diagnosis;
using report::Finding;

void CheckDelivery(const Config& config, const StatusFacts& observed, Findings& findings) {
  if (config.source() == Config::WAL) {
    findings.Begin("continuity", "the slot carries on from what was delivered");
    findings.Fail(relay::JudgeContinuity(*observed.server, observed.control->checkpoint).status());
  }

  report::StatusReport status = JudgeStatus(config, observed);
  const Diagnosis::Bottleneck bottleneck = status.diagnosis().bottleneck();
  // Other checks have reported these.
  if (bottleneck == Diagnosis::CONTINUITY || bottleneck == Diagnosis::SETUP) return;
  findings.Begin("delivery", "events are getting through");
  const bool meant = status.healthy() || bottleneck == Diagnosis::PAUSED ||
                     (bottleneck == Diagnosis::RELAY_DOWN && status.state() == "stopped");
  if (bottleneck != Diagnosis::NONE) {
    status.set_healthy(false);
    meant ? findings.Warn(VerdictOf(status)) : findings.Fail(VerdictOf(status));
  }
  if (bottleneck != Diagnosis::HALTED_EVENT && observed.backlog && !observed.backlog->fault.ok()) {
    findings.Fail(WithContext(observed.backlog->fault,
                              "cannot send event " + Quoted(observed.backlog->faulty_id)));
  }
  if (status.has_receipts()) {
    findings.Warn(Failure("%s", status.receipts().message()).Hint("%s", status.receipts().hint()));
  }
  if (status.rows_without_receipt() > 0) {
    findings.Warn(Failure("rows without a receipt: %d", status.rows_without_receipt())
                      .Hint("See walpost verify."));
  }
  if (!status.relays().empty() && status.relays(0).events_quarantined() > 0) {
    findings.Warn(Failure("events in quarantine: %d", status.relays(0).events_quarantined())
                      .Hint("See walpost quarantine list."));
  }
}

}  // namespace

void Findings::Begin(const std::string& check, const std::string& passed) {
  check_ = check;
  Finding& finding = *report_.add_findings();
  finding.set_check(check);
  finding.set_message(Printable(passed));
}

void Findings::Add(Finding::Severity severity, const absl::Status& problem) {
  if (problem.ok()) return;
  Finding& last = *report_.mutable_findings()->rbegin();
  Finding& finding = last.severity() == Finding::OK ? last : *report_.add_findings();
  const Diagnosis words = Diagnose({}, problem);
  finding.set_check(check_);
  finding.set_severity(severity);
  finding.set_message(words.message());
  finding.set_detail(words.detail());
  finding.set_hint(words.hint());
}

report::DoctorReport Findings::Take() {
  report_.set_healthy(std::ranges::count(report_.findings(), Finding::ERROR, &Finding::severity) ==
                      0);
  return std::move(report_);
}

std::string SettingOf(const ServerSettings& settings, const std::string& name) {
  return settings.contains(name) ? settings.at(name) : "";
}

report::DoctorReport JudgeDoctorFacts(const Config& config, const DoctorOptions& options,
                                      const DoctorFacts& facts) {
  Findings findings;
  CheckPostgres(config, facts, findings);
  if (facts.postgres.ok()) CheckPrivacy(*facts.postgres, findings);
  if (config::SendsToKafka(config)) CheckKafka(config, facts, findings);
  if (config::StoresInPostgres(config) && facts.postgres.ok()) {
    findings.Begin("control_store", "its tables in PostgreSQL can be read");
    findings.Fail(facts.observed.control.status());
  }
  if (!facts.postgres.ok() || !facts.observed.server.ok()) return findings.Take();
  if (facts.observed.control.ok()) CheckDelivery(config, facts.observed, findings);
  if (options.purpose == DoctorOptions::Purpose::kFailover) CheckFailover(facts, findings);
  if (options.purpose == DoctorOptions::Purpose::kUpgrade) CheckUpgrade(facts, findings);
  return findings.Take();
}

}  // namespace walpost::health
