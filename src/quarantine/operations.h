#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "command/connections.h"
#include "walpost/report/quarantine.pb.h"

// An operator's side of the quarantine table. Sending is left to the relay, which keeps the order.
namespace walpost::quarantine {

absl::StatusOr<report::QuarantineList> ListQuarantine(Connections& connections,
                                                      std::optional<int> limit);

// The oldest parked event with this id.
absl::StatusOr<report::QuarantinedRecord> ShowQuarantined(Connections& connections,
                                                          const std::string& id);

// With no ids, releases every event that can be sent, and `to_topic` applies to those without one.
absl::StatusOr<report::QuarantineChange> RetryQuarantined(
    Connections& connections, const std::vector<std::string>& ids,
    const std::optional<std::string>& to_topic);

// Puts each event on record as skipped, and removes it.
absl::StatusOr<report::QuarantineChange> DropQuarantined(
    Connections& connections, const std::vector<std::string>& ids, const std::string& reason,
    const std::function<bool(const std::string& consequence)>& confirm);

}  // namespace walpost::quarantine
