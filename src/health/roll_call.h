#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "postgres/connection.h"
#include "walpost/report/operations.pb.h"

// How the status command learns a relay's state with no port open and no grant: it calls over
// NOTIFY, and each relay answers the same way. An advisory lock shows who should.
namespace walpost::health {

// A relay's side. It must then run a query every few seconds, and answer each notification.
absl::Status JoinRoll(postgres::Connection& connection, const std::string& name);
absl::Status AnswerRollCall(postgres::Connection& connection, report::RelayStatus status);

inline constexpr absl::Duration kRollCallPatience = absl::Seconds(2);

struct RelayAnswer {
  report::RelayStatus status;
  bool silent = false;  // It did not answer in time, and only its host is filled in.
};

// The relays with this name, the active one first. Any role can answer, so only those are believed
// that could be the relay: this role, those that may replicate, and those that may update the
// `polled` table.
absl::StatusOr<std::vector<RelayAnswer>> CallRoll(postgres::Connection& connection,
                                                  const std::string& name, uint32_t polled = 0);

}  // namespace walpost::health
