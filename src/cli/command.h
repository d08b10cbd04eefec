#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace walpost::cli {

class Context;

struct Flag {
  std::string name;   // "--timeout"; without dashes, a positional argument.
  std::string value;  // What it takes, such as "DURATION"; empty for a switch.
  std::string help;
  bool repeatable = false;
  bool optional = false;  // For a positional argument.
};

struct Command {
  std::string path;  // "slot drop". One with no `run` is a group of others.
  std::string summary;
  std::vector<std::string> examples;
  std::vector<Flag> flags;
  absl::Status (*run)(Context&) = nullptr;
  bool needs_config = true;
};

// Every command, in the order that help lists them.
const std::vector<Command>& Commands();
// The flags that every command takes.
const std::vector<Flag>& CommonFlags();

// What the user gave, by Flag::name.
class Arguments {
 public:
  void Set(const std::string& flag, std::vector<std::string> values) {
    values_[flag] = std::move(values);
  }

  bool Has(const std::string& flag) const { return values_.contains(flag); }
  // Empty if the flag was not given.
  std::vector<std::string> Values(const std::string& flag) const;
  std::string Value(const std::string& flag) const;
  absl::StatusOr<absl::Duration> Duration(const std::string& flag, absl::Duration otherwise) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace walpost::cli
