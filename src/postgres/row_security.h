#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "postgres/catalog.h"

// Row-level security hides rows from queries, but not from the stream. Whoever compares the two
// must see all of a table or none of it.
namespace walpost::postgres {

enum class RowUse : uint8_t { kRead, kUpdate, kDelete, kAll };

// Gives an AccessError, with the statement that mends it, if policies may keep any row from this
// role. Otherwise gives what to put after SET or SET LOCAL for the query: "row_security = on" if a
// policy admits every row, or else "row_security = off", under which a policy that has come to
// apply since is an error.
absl::StatusOr<std::string> RequireEveryRow(Connection& connection, const OutboxTable& table,
                                            RowUse use = RowUse::kRead);

// The SQL condition that policies hide no row of the pg_class row `c` from the pg_roles row `r`.
std::string SeesEveryRowSql();

}  // namespace walpost::postgres
