#include <algorithm>
#include <array>
#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/screen.h"
#include "health/doctor.h"
#include "health/status.h"

namespace walpost::cli {
namespace {

using report::Diagnosis;
using report::Finding;
using report::StatusReport;

constexpr size_t kLabel = 14;
constexpr size_t kHistory = 40;

std::string Seconds(double seconds) { return HumanDuration(absl::Seconds(seconds)); }

std::string Headroom(const StatusReport& status) {
  if (!status.has_safe_wal_bytes()) return "no cap (max_slot_wal_keep_size)";
  const std::string room = HumanSize(std::max<int64_t>(status.safe_wal_bytes(), 0));
  if (!status.has_seconds_until_invalidated()) return room + " before the slot is invalidated";
  return absl::StrFormat("%s, or about %s at this rate, before the slot is invalidated", room,
                         Seconds(status.seconds_until_invalidated()));
}

void DrawRelays(const StatusReport& status, Screen& screen) {
  std::vector<std::string> standbys;
  for (const report::RelayStatus& relay : status.relays()) {
    // Several pollers are active at once.
    const bool active =
        &relay == &status.relays(0) || (status.slot().empty() && relay.state() != "unknown");
    if (relay.state() == "standby" || !active) {
      standbys.push_back(relay.host() + (relay.ready() ? "" : " (not ready)"));
      continue;
    }
    screen.Cell("Delivered", kLabel)
        .Line(absl::StrFormat("%s since the relay on %s started; now %s/s",
                              HumanCount(relay.events_delivered()), relay.host(),
                              HumanCount(relay.events_per_second())));
    if (relay.events_quarantined() > 0) {
      screen.Cell("Quarantined", kLabel)
          .Line(HumanCount(relay.events_quarantined()) + "; see walpost quarantine list",
                Colour::kYellow);
    }
  }
  if (!standbys.empty()) screen.Cell("Standing by", kLabel).Line(absl::StrJoin(standbys, ", "));
}

void DrawStatus(const StatusReport& status, Screen& screen) {
  const Diagnosis& diagnosis = status.diagnosis();
  const auto row = [&](const char* label, const std::string& text, Colour colour = Colour::kPlain) {
    if (!text.empty()) screen.Cell(label, kLabel).Line(text, colour);
  };
  row("Relay", status.name());
  row("State", status.state(), status.healthy() ? Colour::kGreen : Colour::kRed);
  const double age = status.oldest_undelivered_age_seconds();
  row("Oldest event", !status.has_oldest_undelivered_age_seconds() ? "unknown"
                      : age > 0 ? "undelivered for " + Seconds(age)
                                : "none is waiting");
  if (status.has_lag_bytes()) {
    row("Lag", absl::StrFormat("%s (slot %s is at %s)", HumanSize(status.lag_bytes()),
                               Quoted(status.slot()), status.confirmed_lsn()));
    row("Retained WAL", HumanSize(status.retained_bytes()));
    if (diagnosis.bottleneck() != Diagnosis::CONTINUITY) row("Headroom", Headroom(status));
  }
  DrawRelays(status, screen);
  row("Last event", status.last_delivered_at());
  if (status.rows_without_receipt() > 0)
    row("No receipt", HumanCount(status.rows_without_receipt()) + " rows; see walpost verify",
        Colour::kYellow);
  if (status.has_receipts())
    row("Receipts", status.receipts().message() + ". " + status.receipts().hint(), Colour::kYellow);
  if (status.kafka_error() != diagnosis.message()) row("Kafka", status.kafka_error(), Colour::kRed);
  if (diagnosis.bottleneck() == Diagnosis::NONE) return row("Bottleneck", "none");
  row("Bottleneck",
      absl::StrReplaceAll(absl::AsciiStrToLower(Diagnosis::Bottleneck_Name(diagnosis.bottleneck())),
                          {{"_", " "}}),
      status.healthy() ? Colour::kYellow : Colour::kRed);
  row("Problem", diagnosis.message());
  row("Detail", diagnosis.detail());
  row("What to do", diagnosis.hint());
}

// The last samples of one figure.
class Trend {
 public:
  void Add(uint64_t sample) {
    samples_.push_back(sample);
    if (samples_.size() > kHistory) samples_.pop_front();
  }
  uint64_t peak() const { return std::ranges::max(samples_); }
  std::string Bars() const {
    static constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const uint64_t top = std::max<uint64_t>(peak(), 1);
    std::string bars;
    for (const uint64_t sample : samples_) bars += kBars.at(sample * (kBars.size() - 1) / top);
    return bars;
  }

 private:
  std::deque<uint64_t> samples_;
};

absl::Status Watch(const Context& context, health::StatusReader& reader) {
  Trend rate;
  Trend lag;
  do {
    const StatusReport status = reader.Read();
    if (context.stop().raised()) break;
    const uint64_t events = status.relays().empty() ? 0 : status.relays(0).events_per_second();
    rate.Add(events);
    lag.Add(status.lag_bytes());
    Screen screen;
    if (context.json() || !screen.terminal()) {
      context.Print(
          status, absl::StrFormat("%s %s, %s/s, lag %s%s%s\n", HumanTime(absl::Now()),
                                  status.state(), HumanCount(events), HumanSize(status.lag_bytes()),
                                  status.diagnosis().message().empty() ? "" : ": ",
                                  status.diagnosis().message()));
      continue;
    }
    DrawStatus(status, screen);
    screen.Line();
    screen.Cell("Events/s", kLabel)
        .Cell(rate.Bars(), kHistory + 2, Colour::kGreen)
        .Line("peak " + HumanCount(rate.peak()));
    screen.Cell("Lag", kLabel)
        .Cell(lag.Bars(), kHistory + 2, Colour::kYellow)
        .Line("peak " + HumanSize(lag.peak()));
    screen.Show(/*replace=*/true);
  } while (std::ferror(stdout) == 0 && context.stop().Sleep(absl::Seconds(1)));
  return absl::OkStatus();
}

absl::Status Status(Context& context) {
  health::StatusReader reader(context.config(), context.connections().wiring(), context.stop());
  if (context.arguments().Has("--watch")) return Watch(context, reader);
  const StatusReport status = reader.Read();
  if (Screen screen; context.json()) {
    context.Print(status, "");
  } else {
    DrawStatus(status, screen);
    screen.Show();
  }
  return AlreadyShown(health::VerdictOf(status));
}

void ShowFindings(const report::DoctorReport& report, const std::string& purpose) {
  Screen screen;
  const auto count = [&](Finding::Severity severity) {
    return std::ranges::count(report.findings(), severity, &Finding::severity);
  };
  for (const Finding& finding : report.findings()) {
    constexpr std::array kColours = {Colour::kGreen, Colour::kYellow, Colour::kRed};
    screen
        .Cell(absl::AsciiStrToLower(Finding::Severity_Name(finding.severity())), 9,
              kColours.at(finding.severity()))
        .Cell(finding.check(), 18)
        .Line(finding.message());
    if (!finding.detail().empty()) screen.Cell("", 27).Line(finding.detail(), Colour::kDim);
    if (!finding.hint().empty()) screen.Cell("", 22).Cell("fix:", 5).Line(finding.hint());
  }
  screen.Line();
  screen.Line(absl::StrFormat(
      "Errors: %d. Warnings: %d.%s", count(Finding::ERROR), count(Finding::WARNING),
      purpose.empty()
          ? ""
          : absl::StrFormat(" The %s is %ssafe now.", purpose, report.healthy() ? "" : "not ")));
  screen.Show();
}

absl::Status Doctor(Context& context) {
  using Purpose = health::DoctorOptions::Purpose;
  const std::string purpose = absl::AsciiStrToLower(context.arguments().Value("--for"));
  health::DoctorOptions options{.standby_url = context.arguments().Value("--standby")};
  if (purpose == "failover") {
    options.purpose = Purpose::kFailover;
  } else if (purpose == "upgrade") {
    options.purpose = Purpose::kUpgrade;
  } else if (context.arguments().Has("--for")) {
    return ConfigError("--for %s is not known", Quoted(purpose)).Hint("Write failover or upgrade.");
  }
  if (!options.standby_url.empty() && options.purpose != Purpose::kFailover)
    return ConfigError("--standby goes with --for failover").Hint("See walpost doctor --help.");

  if (options.purpose != Purpose::kGeneral) RETURN_IF_ERROR(RequireWalSource(context.config()));
  Connections& connections = context.connections(health::kStatusTimeout);
  const health::DoctorFacts facts = health::GatherDoctorFacts(connections, options);
  const report::DoctorReport report =
      health::JudgeDoctorFacts(connections.config(), options, facts);
  context.json() ? context.Print(report, "") : ShowFindings(report, purpose);
  return report.healthy() ? absl::OkStatus() : AlreadyShown(Failure("a check found a problem"));
}

}  // namespace

std::vector<Command> HealthCommands() {
  return {
      {"status",
       "Show whether events are getting through, and what holds them back",
       {"walpost status", "walpost status --watch", "walpost status --json"},
       {{"--watch", "", "Renew it every second, with rate and lag over time"}},
       Status},
      {"doctor",
       "Check both servers, and give the fix for each finding",
       {"walpost doctor", "walpost doctor --for failover --standby postgresql://app@db2/shop"},
       {{"--for", "failover|upgrade", "Also say whether that is safe now"},
        {"--standby", "URL", "The standby to fail over to, if postgres.url does not list it"}},
       Doctor},
  };
}

}  // namespace walpost::cli
