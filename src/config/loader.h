#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace walpost {
class Config;
}

namespace walpost::config {

struct Extensions;

// Where the configuration comes from, weakest first.
struct Sources {
  std::string file;                         // walpost's YAML; empty for none.
  std::vector<std::string> debezium_files;  // In place of `file`.
  std::vector<std::string> environment;     // NAME=value, as in environ.
  std::vector<std::string> overrides;       // dotted.key=value, from flags.
  // For a configuration that is only printed, perhaps far from the secrets that it refers to.
  bool tolerate_unreadable_references = false;
};

// Reads every source once, and yields the Config as often as it is asked.
class Loader {
 public:
  static absl::StatusOr<std::unique_ptr<Loader>> Read(const Sources& sources,
                                                      const Extensions& extensions);
  virtual ~Loader() = default;

  // Defaults applied and values checked. ${env:...} and ${file:...} are read anew at each call, so
  // that a reconnect sees a rotated secret. Safe to call from any thread.
  virtual absl::StatusOr<Config> Resolve() const = 0;

  // Things worth telling the user that are not errors.
  virtual const std::vector<std::string>& warnings() const = 0;
};

}  // namespace walpost::config
