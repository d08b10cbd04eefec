#include "postgres/errors.h"

#include <libpq-fe.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::postgres {
namespace {

constexpr const char* kSqlStatePayload = "sqlstate";

std::string OrEmpty(const char* text) { return text == nullptr ? "" : text; }

// libpq's several lines as one, less the server's source locations and libpq's rhetorical
// questions.
std::string Complaint(const pg_conn* connection) {
  std::vector<absl::string_view> lines;
  for (const absl::string_view line :
       absl::StrSplit(PQerrorMessage(connection), '\n', absl::SkipEmpty())) {
    if (line.front() != '\t' && !absl::StartsWith(line, "LOCATION:") &&
        std::ranges::count(lines, line) == 0) {
      lines.push_back(line);
    }
  }
  std::string text = absl::StrJoin(lines, "; ");
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

}  // namespace

std::string ServerAddress(const pg_conn* connection) {
  return Printable(OrEmpty(PQhost(connection)) + ":" + OrEmpty(PQport(connection)));
}

// libpq has no result for a failed connect. At verbose verbosity its message holds the SQLSTATE if
// the server gave one; what libpq finds wrong by itself has only words.
absl::Status ConnectError(pg_conn* connection) {
  const std::string complaint = Complaint(connection);
  const auto says = [&](const char* part) { return absl::StrContains(complaint, part); };
  const std::string user = Quoted(OrEmpty(PQuser(connection)));
  const auto explain = [&](Error error) { return error.Detail("%s.", complaint); };

  if (says(" 28P01: ") || PQconnectionNeedsPassword(connection) != 0) {
    return explain(AccessError("PostgreSQL did not accept the password of role %s", user))
        .Hint("Give it in postgres.password, postgres.password_command, PGPASSWORD or .pgpass.");
  }
  if (says(" 28000: ")) {
    return explain(AccessError("PostgreSQL does not let role %s in", user))
        .Hint("Check that the role exists and may log in, and that pg_hba.conf admits it.");
  }
  if (says(" 42501: ")) {
    return explain(AccessError("role %s lacks a privilege to connect", user))
        .Hint(
            "It needs CONNECT on the database, and: ALTER ROLE %s REPLICATION (on RDS: GRANT "
            "rds_replication).",
            user);
  }
  if (says(" 3D000: ")) {
    return explain(ConfigError("database %s does not exist", Quoted(OrEmpty(PQdb(connection)))))
        .Hint("Correct the database name in postgres.url.");
  }
  if (says("unsupported startup parameter")) {
    return explain(ConfigError("%s is a connection pooler", ServerAddress(connection)))
        .Hint("Use the server's direct address in postgres.url.");
  }
  if (says("does not match host name")) {
    return explain(AccessError("PostgreSQL's certificate is for another host name"))
        .Hint("Connect by a name that the certificate lists.");
  }
  if (says("certificate expired")) {
    return explain(AccessError("the client certificate has expired"))
        .Hint("Replace the files that sslcert and sslkey name.");
  }
  if (says("certificate") || says("server does not support SSL")) {
    return explain(
               AccessError("could not set up TLS with PostgreSQL at %s", ServerAddress(connection)))
        .Hint(
            "Check that neither side's certificate has expired, and check sslmode, sslrootcert, "
            "sslcert and sslkey in postgres.url.");
  }
  if (absl::StartsWith(complaint, "invalid ") || says("invalid port number")) {
    return explain(ConfigError("postgres.url has an invalid option"))
        .Hint("Correct it; libpq's manual lists the options.");
  }
  if (says(" 53300: ")) {
    return explain(Outage("PostgreSQL has no connection to spare"))
        .Hint("Check max_connections, max_wal_senders and the role's connection limit.");
  }
  return explain(Outage("could not connect to PostgreSQL at %s", ServerAddress(connection)))
      .Hint("Check postgres.url, and that the server is up and is the primary.");
}

absl::Status ConnectionLost(pg_conn* connection) {
  return Outage("lost the connection to PostgreSQL at %s", ServerAddress(connection))
      .Detail("%s.", Complaint(connection));
}

absl::Status QueryError(const pg_result* result) {
  const std::string state = OrEmpty(PQresultErrorField(result, PG_DIAG_SQLSTATE));
  std::string message = OrEmpty(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
  if (state.empty()) message = "lost the connection to PostgreSQL";
  // Messages about bad data quote it, as do the details of most others.
  if (state.starts_with("22")) message = "PostgreSQL refused a value (SQLSTATE " + state + ")";

  const auto in_class = [&](std::initializer_list<const char*> prefixes) {
    return std::ranges::any_of(prefixes,
                               [&](const char* prefix) { return state.starts_with(prefix); });
  };
  Error error = Failure("%s", message);
  if (state.empty() || in_class({"08", "40", "53", "55P03", "57", "58", "25006"})) {
    error = Outage("%s", message);
  } else if (state == "55006") {
    error = InUse("%s", message);
  } else if (state == "42501") {
    error = AccessError("%s", message)
                .Hint("Grant that to the role, or connect as the object's owner.");
  } else if (in_class({"42P01", "42703", "3F000"})) {
    error = ConfigError("%s", message);
  }
  if (const char* hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT)) error.Hint("%s", hint);
  absl::Status status = error;
  status.SetPayload(kSqlStatePayload, absl::Cord(state));
  return status;
}

std::string SqlState(const absl::Status& status) {
  return std::string(status.GetPayload(kSqlStatePayload).value_or(absl::Cord()));
}

}  // namespace walpost::postgres
