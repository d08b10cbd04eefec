#include "bench/report.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"

namespace walpost::bench {
namespace {

using absl::StrAppendFormat;
using absl::StrFormat;
using enum Contender;

struct Metric {
  const char* title;
  double Figures::* figure;
};

constexpr Metric kRate = {"Events a second", &Figures::events_per_second};
constexpr Metric kFirstRecord = {"First record, ms", &Figures::first_record_ms};
constexpr Metric kBusy = {"Walsender busy", &Figures::walsender_busy};
constexpr Metric kCpu = {"CPU an event, µs", &Figures::cpu_us_per_event};
constexpr Metric kRss = {"Peak RSS, MB", &Figures::peak_rss_mb};
constexpr Metric kP50 = {"Latency p50, ms", &Figures::p50_ms};
constexpr Metric kP99 = {"Latency p99, ms", &Figures::p99_ms};

constexpr std::array kRelays = {kWalpost, kTunedDebezium, kDefaultDebezium, kTextbook};

// The least value for 0, the median for 0.5. NAN if there is none.
double Quantile(const Result& result, Contender contender, const Metric& metric, double quantile) {
  std::vector<double> values;
  if (const auto trials = result.trials.find(contender); trials != result.trials.end()) {
    for (const Figures& trial : trials->second) values.push_back(trial.*metric.figure);
  }
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return NAN;
  std::ranges::sort(values);
  const double place = quantile * static_cast<double>(values.size() - 1);
  return (values[std::lround(std::floor(place))] + values[std::lround(std::ceil(place))]) / 2;
}

double Median(const Result& result, Contender contender, const Metric& metric) {
  return Quantile(result, contender, metric, 0.5);
}

std::string Number(double value) {
  if (value >= 10'000) return StrFormat("%.0fk", value / 1000);
  return StrFormat("%.*f", value < 10 ? 1 : 0, value);
}

std::string Percent(double share) {
  return std::isnan(share) ? "" : StrFormat("%.0f%%", share * 100);
}

// Such as "**2.5** / 14 / 25".
std::string SideBySide(const Result& result, const Metric& metric) {
  std::string cell;
  for (const Contender relay : kRelays) {
    const double value = Median(result, relay, metric);
    if (std::isnan(value)) continue;
    cell += relay == kWalpost ? "**" + Number(value) + "**" : " / " + Number(value);
  }
  return cell;
}

std::string RateRatio(const Result& result, const std::vector<Result>& results) {
  const double rate = Median(result, kWalpost, kRate);
  for (const Result& other : results) {
    if (other.scenario->name != result.scenario->baseline) continue;
    return Percent(rate / Median(other, kWalpost, kRate)) + " of " + other.scenario->name;
  }
  const double ratio =
      rate / Median(result, result.trials.contains(kTextbook) ? kTextbook : kTunedDebezium, kRate);
  return std::isnan(ratio) ? "" : StrFormat("%.2fx", ratio);
}

std::string Row(const std::vector<std::string>& cells) {
  std::string row = "|";
  for (const std::string& cell : cells) row += " " + cell + " |";
  return row + "\n";
}

std::string Table(const std::vector<std::string>& titles, const std::string& rows) {
  if (rows.empty()) return "";
  return "\n" + Row(titles) + Row(std::vector<std::string>(titles.size(), "---")) + rows;
}

constexpr int kLabelWidth = 130;
constexpr int kPanelWidth = 230;
constexpr int kLongestBar = 170;
constexpr int kLineHeight = 22;

// One bar for each relay, under the metric's title.
std::string Panel(const Result& result, const Metric& metric, int x, int y) {
  std::string svg =
      StrFormat(R"(<text x="%d" y="%d" fill="#57606a">%s</text>)", x, y, metric.title);
  double largest = 0;
  for (const Contender relay : kRelays) largest = std::fmax(largest, Median(result, relay, metric));
  for (const Contender relay : kRelays) {
    if (!result.trials.contains(relay)) continue;
    y += kLineHeight;
    const double value = Median(result, relay, metric);
    const double width = std::fmax(1, kLongestBar * value / largest);
    StrAppendFormat(&svg, R"(<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>)", x, y - 13,
                    width, relay == kWalpost ? "#0969da" : "#afb8c1");
    StrAppendFormat(&svg, R"(<text x="%.1f" y="%d">%s</text>)", x + width + 5, y, Number(value));
  }
  return svg + "\n";
}

}  // namespace

const char* NameOf(Contender contender) {
  constexpr std::array kNames = {"walpost", "Debezium, tuned", "Debezium, default", "ceiling",
                                 "textbook loop"};
  return kNames.at(static_cast<size_t>(contender));
}

std::string OneLine(const Figures& figures) {
  std::string line;
  for (const Metric& metric : {kRate, kBusy, kP50, kP99, kCpu, kRss, kFirstRecord}) {
    const double value = figures.*metric.figure;
    if (std::isnan(value)) continue;
    StrAppendFormat(&line, "  %s: %s", metric.title,
                    metric.figure == kBusy.figure ? Percent(value) : Number(value));
  }
  return line;
}

std::string MarkdownTables(const std::vector<Result>& results) {
  std::string backlogs;
  std::string live;
  for (const Result& result : results) {
    const auto all = [&](const Metric& metric) { return SideBySide(result, metric); };
    if (result.scenario->live_rate > 0) {
      live += Row({result.scenario->title, all(kP50), all(kP99), all(kCpu), all(kRss)});
      continue;
    }
    const double rate = Median(result, kWalpost, kRate);
    backlogs += Row({result.scenario->title, all(kRate), RateRatio(result, results),
                     Percent(rate / Median(result, kCeiling, kRate)),
                     Percent(Median(result, kWalpost, kBusy)),
                     Percent(Quantile(result, kWalpost, kRate, 0) / rate), all(kCpu), all(kRss),
                     all(kFirstRecord)});
  }
  return "Cells give **walpost** / Debezium, tuned / Debezium, default.\n" +
         Table({"Backlog", kRate.title, "Ratio", "Of ceiling", kBusy.title, "Slowest run",
                kCpu.title, kRss.title, kFirstRecord.title},
               backlogs) +
         Table({"Live stream", kP50.title, kP99.title, kCpu.title, kRss.title}, live);
}

std::string SvgChart(const std::vector<Result>& results) {
  std::string body;
  int y = 0;
  for (const Result& result : results) {
    if (result.scenario->group != "default") continue;
    y += kLineHeight + 8;
    StrAppendFormat(&body, R"(<text x="12" y="%d" font-weight="bold">%s</text>)", y,
                    result.scenario->title);
    y += kLineHeight;
    int x = kLabelWidth + 12;
    for (const Metric& metric : result.scenario->live_rate > 0 ? std::array{kP50, kP99, kCpu}
                                                               : std::array{kRate, kCpu, kRss}) {
      body += Panel(result, metric, x, y);
      x += kPanelWidth;
    }
    for (const Contender relay : kRelays) {
      if (!result.trials.contains(relay)) continue;
      y += kLineHeight;
      StrAppendFormat(&body, R"(<text x="12" y="%d">%s</text>)", y, NameOf(relay));
    }
  }
  return StrFormat(R"(<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d"
     font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
%s
</svg>
)",
                   kLabelWidth + 3 * kPanelWidth + 12, y + kLineHeight, body);
}

}  // namespace walpost::bench
