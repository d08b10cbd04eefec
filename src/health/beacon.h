#pragma once

#include <string>
#include <vector>

#include "postgres/connection.h"
#include "walpost/report/operations.pb.h"

// How a relay shows its state to the status command with no port open and no right to write: as the
// text of an idle connection's last query, which pg_stat_activity shows. It goes when the relay
// does.
namespace walpost::health {

absl::Status ShowBeacon(postgres::Connection& connection, report::RelayStatus status);

struct Beacon {
  report::RelayStatus status;
  absl::Duration age;  // A live relay renews it every second.
};

// Those of the relays with this name, the active one first. A role sees only its own relays, unless
// it has pg_read_all_stats.
absl::StatusOr<std::vector<Beacon>> ReadBeacons(postgres::Connection& connection,
                                                const std::string& name);

}  // namespace walpost::health
