#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "outbox/record.h"
#include "relay/facts.h"

namespace walpost::kafka {

// The format of the checkpoint topic, and what its records add up to for one relay. Does no I/O.
class ControlLog {
 public:
  struct Entry {
    std::string key;
    std::string value;  // Empty for a tombstone.
    outbox::Record ToRecord(std::string_view topic) const;
  };

  explicit ControlLog(std::string name) : name_(std::move(name)) {}

  Entry Encode(ControlRecord record) const;
  // Tombstones for the checkpoints that a newer generation has replaced.
  std::vector<Entry> Superseded() const;

  // Takes the topic's records in order.
  void Apply(const outbox::Record& record);
  // A record of ours that cannot be understood is an error, never an absence.
  absl::Status Check() const;
  relay::ControlState state() const;
  // Counts changes to the orders.
  uint64_t orders_version() const { return orders_version_; }

 private:
  const std::string name_;
  std::map<std::string, ControlRecord, std::less<>> records_;  // By key.
  uint64_t orders_version_ = 0;
};

}  // namespace walpost::kafka
