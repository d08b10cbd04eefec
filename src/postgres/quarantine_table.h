#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "postgres/connection.h"

namespace walpost {
class Config;
}

// What is in the quarantine table. The slot has passed these events, but Kafka does not have them.
namespace walpost::postgres {

// The tables of sql/quarantine.sql under their configured names, quoted for SQL.
struct QuarantineTables {
  static absl::StatusOr<QuarantineTables> Of(const Config& config);

  absl::StatusOr<bool> Exist(Connection& connection) const;
  // `sql` with these names for {events} and {marks}.
  std::string Fill(const std::string& sql) const;

  std::string events;
  std::string marks;
};

// The ids of this relay's parked events, in commit order. None if the table does not exist.
absl::StatusOr<std::vector<std::string>> ParkedIds(Connection& connection, const Config& config);
absl::StatusOr<uint64_t> CountParked(Connection& connection, const Config& config);

}  // namespace walpost::postgres
