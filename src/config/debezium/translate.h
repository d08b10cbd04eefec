#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/debezium/deployment.h"
#include "config/problems.h"
#include "config/setting.h"

namespace walpost::config::debezium {

struct Context {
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

// Every option is honoured by a setting, named in a warning, or refused in `problems`.
Translated Translate(const Deployment& deployment, const Context& context, Problems& problems);

}  // namespace walpost::config::debezium
