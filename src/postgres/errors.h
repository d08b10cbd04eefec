#pragma once

#include <string>

#include "absl/status/status.h"

struct pg_conn;
struct pg_result;

// Turns libpq's failures into our kinds of error, by SQLSTATE wherever there is one.
namespace walpost::postgres {

absl::Status ConnectError(pg_conn* connection);
absl::Status ConnectionLost(pg_conn* connection);
absl::Status QueryError(const pg_result* result);

// The SQLSTATE behind a QueryError; empty for any other status.
std::string SqlState(const absl::Status& status);

// host:port, for messages.
std::string ServerAddress(const pg_conn* connection);

}  // namespace walpost::postgres
