#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "e2e/random/stage.h"

namespace walpost::test::explore {

inline constexpr int kSizeLimit = 100'000;

// Owns the event topics, and shows the oracle each committed record once.
class Consumer {
 public:
  explicit Consumer(Stage& stage) : stage_(stage) {}

  // Its name ends in `suffix`. Does nothing if it exists.
  std::string CreateTopic(const std::string& suffix);
  void RaiseSizeLimit();

  void Read();
  // Removes records as Kafka would in time: any from a short-lived topic, and from a compacted one
  // those that a later record of their key replaces. The broker's own cleaning never runs, since
  // it could take a record before the oracle has seen it.
  void Age();

 private:
  struct Seen {
    int64_t offset = 0;
    std::string key;
  };

  Settings TopicConfig() const;

  Stage& stage_;
  Args topics_;
  bool raised_ = false;
  std::map<std::pair<std::string, int>, std::vector<Seen>> partitions_;
};

}  // namespace walpost::test::explore
