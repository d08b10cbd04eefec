#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "command/connections.h"
#include "postgres/catalog.h"

namespace walpost::health {

// What the configured paths find in some of the outbox's rows.
struct PathSample {
  struct Path {
    std::string key;  // The setting that lists it.
    std::string text;
    bool matched = false;
  };

  std::vector<Path> paths;
  uint64_t rows = 0;
  absl::Status problem;  // A path that cannot be parsed.
};

// A table that cannot be read adds no rows.
PathSample SamplePaths(postgres::Connection& connection, const Config& config,
                       outbox::Mapper& mapper, std::span<const postgres::OutboxTable> tables);

}  // namespace walpost::health
