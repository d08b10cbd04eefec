#pragma once

#include <cstdint>
#include <string>
#include <thread>
#include <vector>

namespace walpost::test {

// An application that writes to the table `outbox` from several sessions until this object goes,
// and rides out restarts of the server. The sessions contend for the same keys. A row lock numbers
// each key's events in commit order, and the payload's "sequence" holds the number.
class Writers {
 public:
  Writers(const std::string& url, const std::string& aggregate_type, uint32_t seed);

 private:
  std::vector<std::jthread> sessions_;
};

}  // namespace walpost::test
