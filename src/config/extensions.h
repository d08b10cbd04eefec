#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "config/checks.h"
#include "config/problems.h"
#include "config/references.h"
#include "config/setting.h"

// What the loader needs of other systems, whose folders lie below this one.
namespace walpost::config {

struct TranslationContext {
  const Environment* environment = nullptr;
  // Keys that a flag or a variable sets. Setting one lifts the refusal of the option it replaces.
  std::set<std::string> overridden;
  // Secrets and key stores that cannot be read are a warning.
  bool lenient = false;
};

struct Translated {
  std::vector<Setting> settings;
  std::vector<std::string> warnings;
};

// Gives settings that mean what another program's files do.
using Translator = std::function<Translated(const TranslationContext&, Problems&)>;

struct Extensions {
  absl::StatusOr<Translator> (*read_debezium)(std::span<const std::string> paths,
                                              const Environment& environment);
  // Checks the sections of the destinations.
  void (*check)(const Config& config, const ReportProblem& report);
};

}  // namespace walpost::config
