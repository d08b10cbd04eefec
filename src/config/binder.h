#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/problems.h"
#include "config/references.h"
#include "config/schema.h"
#include "config/setting.h"

namespace walpost::config {

// Gives each field its default. A section that is optional, or holds no default, stays absent.
void ApplyDefaults(Message& message);

// Fills a Config from settings by reflection, so that a new field needs no code here.
class Binder {
 public:
  explicit Binder(Problems& problems) : problems_(&problems) {}

  // A later layer beats an earlier one, key by key. A key may be set only once in a file.
  void AddFile(const std::vector<Setting>& settings);
  void AddLayer(const std::vector<Setting>& settings);

  // Where the key was set; empty if it was not.
  std::string OriginOf(const std::string& key) const;

  // With `lenient`, a reference that cannot be read leaves its key at the default.
  Config Bind(const Environment& environment, bool lenient) const;

 private:
  struct Bound {
    Path path;
    Setting setting;
  };

  void Add(const Setting& setting, bool replaces);
  absl::Status CheckNumbering(const Path& path) const;

  Problems* problems_;
  std::map<std::string, Bound> settings_;
};

}  // namespace walpost::config
