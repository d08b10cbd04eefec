#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/measure.h"
#include "bench/scenarios.h"

namespace walpost::bench {

struct Result {
  const Scenario* scenario = nullptr;
  std::map<Contender, std::vector<Figures>> trials;
};

const char* NameOf(Contender contender);

// For the log of a run.
std::string OneLine(const Figures& figures);

// These show medians.
std::string MarkdownTables(const std::vector<Result>& results);
std::string SvgChart(const std::vector<Result>& results);

}  // namespace walpost::bench
