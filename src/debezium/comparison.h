#pragma once

#include <optional>
#include <string>

#include "outbox/record.h"
#include "walpost/report/switch.pb.h"

// walpost's record for an event against Debezium's. Pure.
namespace walpost::debezium {

// The parts of a record that must match, as a copy.
struct Comparable {
  explicit Comparable(const outbox::Record& record);

  // What finds the other side's record: the id header, or else the key and value.
  std::string identity;
  std::string topic;
  std::optional<int> partition;  // None if it is left to chance.
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::string headers;  // In order, without those that differ at each sending.
};

// Gives the first part that differs, or the value if only its spelling as JSON does.
report::Difference Compare(const Comparable& walpost, const Comparable& debezium);

}  // namespace walpost::debezium
