#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "postgres/connection.h"
#include "postgres/row_security.h"

namespace walpost {
class Config;
}

// What is in the quarantine table. The slot has passed these events, but Kafka does not have them.
namespace walpost::quarantine {

// The tables of sql/quarantine.sql under their configured names, quoted for SQL.
struct QuarantineTables {
  static absl::StatusOr<QuarantineTables> Of(const Config& config);

  // Fails if row-level security is in the way of that use.
  absl::StatusOr<bool> Exist(postgres::Connection& connection,
                             postgres::RowUse use = postgres::RowUse::kRead) const;
  // `sql` with these names for {events} and {marks}.
  std::string Fill(const std::string& sql) const;

  std::string events;
  std::string marks;
};

// These tell of this relay's events, and take a missing table for an empty one.

// Their ids, each with whether the fault is its own.
using ParkedIds = absl::flat_hash_map<std::string, bool>;
absl::StatusOr<ParkedIds> ReadParkedIds(postgres::Connection& connection, const Config& config);
// What the last parking left for the checkpoint.
absl::StatusOr<Lsn> ReadParkedMark(postgres::Connection& connection, const Config& config);
absl::StatusOr<uint64_t> CountParked(postgres::Connection& connection, const Config& config);

}  // namespace walpost::quarantine
