// walpost beside Debezium on private servers. scripts/bench builds and runs it, and has the usage.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "bench/commands.h"
#include "bench/lab.h"
#include "bench/receipts.h"
#include "bench/report.h"

namespace walpost::bench {
namespace {

struct Options {
  bool list = false;
  bool debezium = true;
  int rounds = 3;
  std::string chart;
  std::vector<std::string> names;
};

Options ParseOptions(const test::Args& args) {
  Options options;
  for (size_t i = 0; i < args.size(); ++i) {
    const std::string& arg = args[i];
    const bool has_value = i + 1 < args.size();
    if (arg == "--list") {
      options.list = true;
    } else if (arg == "--no-debezium") {
      options.debezium = false;
    } else if (arg == "--chart" && has_value) {
      options.chart = args[++i];
    } else if (arg == "--rounds" && has_value) {
      if (!absl::SimpleAtoi(args[++i], &options.rounds) || options.rounds < 1) {
        throw std::invalid_argument("--rounds takes a number from 1");
      }
    } else {
      options.names.push_back(arg);
    }
  }
  if (options.names.empty()) options.names = {"default"};
  return options;
}

std::vector<Result> Select(const std::vector<std::string>& names) {
  const auto matches = [](const std::string& name, const Scenario& scenario) {
    return name == scenario.name || name == scenario.group || name == "all";
  };
  std::vector<std::string> wanted = names;
  for (const std::string& name : names) {
    const size_t before = wanted.size();
    for (const Scenario& scenario : Scenarios()) {
      if (matches(name, scenario)) wanted.insert(wanted.end(), {scenario.name, scenario.baseline});
    }
    if (wanted.size() == before) {
      throw std::invalid_argument("no scenario, group or option is called \"" + name + "\"");
    }
  }
  std::vector<Result> results;
  for (const Scenario& scenario : Scenarios()) {
    if (std::ranges::count(wanted, scenario.name) > 0) results.push_back({&scenario});
  }
  return results;
}

std::vector<Contender> ContendersOf(const Scenario& scenario, const Options& options) {
  std::vector<Contender> contenders = {Contender::kWalpost};
  for (const Contender rival : scenario.rivals) {
    if (options.debezium || rival == Contender::kCeiling || rival == Contender::kTextbook)
      contenders.push_back(rival);
  }
  return contenders;
}

// A JVM reaches its speed after about a million events, and the broker is one too.
void WarmUp(Lab& lab, bool debezium) {
  std::cerr << "warming up\n";
  const Scenario& scenario = *Select({"hundred"})[0].scenario;
  for (int i = 0; i < 3; ++i) {
    Measure(lab, scenario, debezium ? Contender::kTunedDebezium : Contender::kWalpost);
  }
}

// A round runs every trial once, so that a machine whose speed drifts treats all alike.
bool RunRound(Lab& lab, const Options& options, int round, std::vector<Result>& results) {
  bool passed = true;
  for (Result& result : results) {
    for (const Contender contender : ContendersOf(*result.scenario, options)) {
      // It is slow, and no target is set against it.
      if (contender == Contender::kDefaultDebezium && round < options.rounds) continue;
      std::cerr << absl::StrFormat("%d/%d %-15s %-18s", round, options.rounds,
                                   result.scenario->name, NameOf(contender));
      try {
        const Figures figures = Measure(lab, *result.scenario, contender);
        result.trials[contender].push_back(figures);
        std::cerr << OneLine(figures) << '\n';
      } catch (const std::exception& error) {
        std::cerr << "  failed: " << error.what() << '\n';
        passed = false;
      }
    }
  }
  return passed;
}

int Run(const Options& options) {
  if (options.list) {
    for (const Scenario& scenario : Scenarios()) {
      absl::PrintF("%-10s %-16s %s\n", scenario.group, scenario.name, scenario.title);
    }
    return 0;
  }
  if (const std::string& name = options.names[0]; name == "commands" || name == "commands-5m") {
    Lab lab;
    std::cout << MeasureCommands(lab, name == "commands" ? 500'000 : 5'000'000);
    return 0;
  }
  if (options.names[0] == "receipts") {
    Lab lab;
    std::cout << MeasureReceipts(lab);
    return 0;
  }
  if (options.names[0] == "beside" && options.names.size() == 2) {
    Lab lab;
    std::cout << MeasureBeside(lab, options.names[1], options.rounds);
    return 0;
  }
  std::vector<Result> results = Select(options.names);
  Lab lab;
  WarmUp(lab, std::ranges::any_of(results, [&](const Result& result) {
           return std::ranges::count(ContendersOf(*result.scenario, options),
                                     Contender::kTunedDebezium) > 0;
         }));
  bool passed = true;
  for (int round = 1; round <= options.rounds; ++round) {
    passed &= RunRound(lab, options, round, results);
  }
  std::cout << MarkdownTables(results);
  if (!options.chart.empty() && !(std::ofstream(options.chart) << SvgChart(results)).flush()) {
    throw std::runtime_error("could not write " + options.chart);
  }
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace walpost::bench

int main(int argc, char** argv) {
  try {
    return walpost::bench::Run(walpost::bench::ParseOptions({argv + 1, argv + argc}));
  } catch (const std::invalid_argument& error) {
    std::cerr << "error: " << error.what() << "\nhint: See scripts/bench --help and --list.\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
