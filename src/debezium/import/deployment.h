#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "config/references.h"

namespace walpost::debezium {

struct Option {
  std::string name;   // As the user wrote it.
  std::string place;  // File and line.
  std::string value;  // In a Deployment, with walpost's references for Kafka's config providers.
  // If walpost cannot call a provider in the value, what it reads instead.
  std::string provider_note;
};

// By the names that Kafka Connect uses.
using Options = std::map<std::string, Option>;

// One connector and the worker that runs it, whatever shape their files had.
struct Deployment {
  Options connector;
  Options worker;
  bool is_server = false;  // Debezium Server, not Kafka Connect.
};

struct File {
  std::string path;
  std::string text;
};

// Takes connector JSON or properties, worker properties, Debezium Server's properties and
// Strimzi's resources, in any order. Does no I/O.
absl::StatusOr<Deployment> ParseDeployment(const std::vector<File>& files,
                                           const config::Environment& environment);

}  // namespace walpost::debezium
