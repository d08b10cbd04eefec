#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "relay/control_state.h"

namespace walpost::relay {

// A control store's keys and values, and what they add up to for one relay. Does no I/O.
class ControlRecords {
 public:
  struct Entry {
    std::string key;
    std::string value;  // Empty for a tombstone.
  };

  explicit ControlRecords(std::string name) : name_(std::move(name)) {}

  Entry Encode(ControlRecord record) const;
  // Tombstones for the checkpoints that a newer generation has replaced.
  std::vector<Entry> Superseded() const;

  // Takes the store's entries in the order of their writing. A null value is a tombstone.
  void Apply(std::string_view key, Bytes value);
  // A record of ours that cannot be understood is an error, never an absence. `place` names the
  // store, and `remedy` says how to remove a stranger's record from it.
  absl::Status Check(const std::string& place, const char* remedy) const;
  ControlState state() const;
  // Counts changes to anything but the checkpoint.
  uint64_t version() const { return version_; }

 private:
  const std::string name_;
  std::map<std::string, ControlRecord, std::less<>> records_;  // By key.
  uint64_t version_ = 0;
};

}  // namespace walpost::relay
