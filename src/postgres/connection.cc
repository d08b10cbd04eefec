#include "postgres/connection.h"

#include <glog/logging.h>
#include <libpq-fe.h>

#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/clock.h"
#include "base/logging.h"
#include "base/shell.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "postgres/conninfo.h"
#include "postgres/errors.h"
#include "postgres/quote.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {
namespace {

constexpr int kOldestServer = 140000;

// Role and database defaults must change neither how values are printed nor how long we may take.
constexpr const char* kSessionSettings =
    "SET DateStyle = 'ISO'; SET TimeZone = 'UTC'; SET IntervalStyle = 'postgres';"
    "SET bytea_output = 'hex'; SET extra_float_digits = 3; SET standard_conforming_strings = on;"
    "SET client_min_messages = 'warning'; SET statement_timeout = 0; SET idle_session_timeout = 0;"
    "SET idle_in_transaction_session_timeout = 0; SET lock_timeout = 0; SET jit = off;"
    "SET array_nulls = on; SET transform_null_equals = off; SET quote_all_identifiers = off;"
    "SET row_security = on; SET exit_on_error = off;"
    "SET default_transaction_isolation = 'read committed';"
    // If our machine vanishes, its locks must pass to a standby in seconds, not hours.
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;"
    // A query that waits for a lock would otherwise outlive us. Only some systems can check.
    "SELECT set_config('client_connection_check_interval', '1s', false) WHERE version() ~ 'linux';";

absl::StatusOr<Conninfo> Options(const PostgresConfig& config, Connection::Kind kind) {
  ASSIGN_OR_RETURN(Conninfo options, ParseUrl(config.url()));
  if (!config.password_command().empty()) {
    ASSIGN_OR_RETURN(options["password"],
                     RunSecretCommand("postgres.password_command", config.password_command()));
  } else if (!config.password().empty()) {
    options.emplace("password", config.password());
  }
  if (const auto password = options.find("password"); password != options.end())
    MaskSecrets({password->second});
  // A pooler refuses this parameter whatever its value.
  options.erase("replication");
  if (kind == Connection::Kind::kReplication) options["replication"] = "database";
  options["target_session_attrs"] = kind == Connection::Kind::kSqlOnStandby ? "standby" : "primary";
  // A peer that vanishes without a word must not look like a quiet one.
  options.merge(Conninfo{{"fallback_application_name", "walpost"},
                         {"keepalives_idle", "10"},
                         {"keepalives_interval", "5"},
                         {"keepalives_count", "4"},
                         {"tcp_user_timeout", "30000"}});
  return options;
}

// The options for each server of a multi-host URL. libpq would try them in turn by itself, but when
// it does not block it never gives up on one that is silent.
std::vector<Conninfo> EachHost(const Conninfo& options) {
  std::vector<Conninfo> hosts = {options};
  for (const char* key : {"host", "hostaddr", "port"}) {
    if (!options.contains(key)) continue;
    const std::vector<std::string> values = absl::StrSplit(options.at(key), ',');
    if (values.size() == 1) continue;
    if (hosts.size() < values.size()) hosts.resize(values.size(), options);
    for (size_t i = 0; i < values.size(); ++i) hosts[i][key] = values[i];
  }
  return hosts;
}

PGconn* StartConnecting(const Conninfo& options) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  PGconn* const connection = PQconnectStartParams(keys.data(), values.data(), 0);
  CHECK(connection != nullptr) << "out of memory";
  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
  PQsetNoticeReceiver(
      connection,
      [](void* /*argument*/, const PGresult* notice) {
        VLOG(1) << "PostgreSQL: " << MessageOf(QueryError(notice));
      },
      nullptr);
  return connection;
}

}  // namespace

void Connection::Deleter::operator()(pg_conn* connection) const { PQfinish(connection); }

absl::StatusOr<Connection> Connection::Open(const PostgresConfig& config, const StopFlag& stop,
                                            Kind kind, absl::Duration timeout) {
  ASSIGN_OR_RETURN(const Conninfo options, Options(config, kind));
  const std::vector<Conninfo> hosts = EachHost(options);
  absl::Duration each = timeout / std::min<size_t>(hosts.size(), 3);
  if (int seconds = 0; options.contains("connect_timeout") &&
                       absl::SimpleAtoi(options.at("connect_timeout"), &seconds) && seconds > 0) {
    each = absl::Seconds(seconds);
  }
  absl::Status failure;
  for (const Conninfo& host : hosts) {
    Connection connection(StartConnecting(host), stop);
    connection.set_timeout(timeout);
    absl::Status status = connection.Handshake(MonotonicNow() + each);
    if (status.ok()) status = connection.Configure();
    if (status.ok()) return connection;
    if (failure.ok() || Outage.Is(failure)) failure = std::move(status);
  }
  return failure;
}

absl::Status Connection::Handshake(absl::Time deadline) {
  PostgresPollingStatusType state =
      PQstatus(get()) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  while (state != PGRES_POLLING_OK) {
    if (state == PGRES_POLLING_FAILED) return ConnectError(get());
    RETURN_IF_ERROR(Await(state == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline));
    state = PQconnectPoll(get());
  }
  PQsetnonblocking(get(), 1);
  return absl::OkStatus();
}

absl::Status Connection::Configure() {
  if (server_version() < kOldestServer) {
    return ConfigError("PostgreSQL %d is too old", server_version() / 10000)
        .Hint("walpost needs 14 or later.");
  }
  // A SQL_ASCII database may hold any bytes, and converting those would fail on every retry.
  const char* const encoding = PQparameterStatus(get(), "server_encoding");
  const bool raw = encoding != nullptr && std::string_view(encoding) == "SQL_ASCII";
  return Execute(absl::StrFormat("%s SET client_encoding = '%s'; %s", kSessionSettings,
                                 raw ? "SQL_ASCII" : "UTF8",
                                 server_version() >= 170000 ? "SET transaction_timeout = 0" : ""));
}

absl::Status Connection::Await(short events, absl::Time deadline) {  // NOLINT(google-runtime-int)
  std::array descriptors = {pollfd{socket(), events}, pollfd{stop_->fd(), POLLIN}};
  while (!stop_->raised() && MonotonicNow() < deadline) {
    PollUntil(descriptors, deadline);
    if (descriptors[0].revents != 0) return absl::OkStatus();
  }
  abandoned_ = true;
  if (stop_->raised()) return Outage("interrupted");
  return Outage("PostgreSQL at %s did not answer in time", ServerAddress(get()))
      .Hint("Check the network, and whether the server is overloaded.");
}

absl::StatusOr<Result> Connection::Query(const std::string& sql, const Parameters& parameters) {
  RETURN_IF_ERROR(Send(sql, parameters));
  return Receive();
}

absl::Status Connection::Send(const std::string& sql, const Parameters& parameters) {
  if (abandoned_) return Outage("lost the connection to PostgreSQL at %s", ServerAddress(get()));
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::optional<std::string>& parameter : parameters)
    values.push_back(parameter ? parameter->c_str() : nullptr);
  const int sent = values.empty()
                       ? PQsendQuery(get(), sql.c_str())
                       : PQsendQueryParams(get(), sql.c_str(), static_cast<int>(values.size()),
                                           nullptr, values.data(), nullptr, nullptr, 0);
  if (sent == 0) return ConnectionLost(get());
  const absl::Time deadline = MonotonicNow() + timeout_;
  for (int pending = PQflush(get()); pending != 0; pending = PQflush(get())) {
    if (pending < 0) return ConnectionLost(get());
    RETURN_IF_ERROR(Await(POLLIN | POLLOUT, deadline));
    if (PQconsumeInput(get()) == 0) return ConnectionLost(get());
  }
  return absl::OkStatus();
}

void Connection::ReceiveRowByRow() { PQsetSingleRowMode(get()); }

absl::StatusOr<Result> Connection::ReceiveOne() {
  while (PQisBusy(get()) != 0) {
    RETURN_IF_ERROR(Await(POLLIN, MonotonicNow() + timeout_));
    if (PQconsumeInput(get()) == 0) return ConnectionLost(get());
  }
  Result result(PQgetResult(get()));
  if (result.get() == nullptr || PQresultStatus(result.get()) != PGRES_FATAL_ERROR) return result;
  // An error ends the query; reading to its end frees the connection for the next.
  if (!broken()) ReceiveOne().IgnoreError();
  return QueryError(result.get());
}

absl::StatusOr<Result> Connection::Receive() {
  Result last;
  while (true) {
    ASSIGN_OR_RETURN(Result result, ReceiveOne());
    if (result.get() == nullptr) return last;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_BOTH || status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
      return result;
    last = std::move(result);
  }
}

absl::StatusOr<std::vector<Connection::Notification>> Connection::TakeNotifications() {
  if (abandoned_ || PQconsumeInput(get()) == 0) return ConnectionLost(get());
  std::vector<Notification> taken;
  while (PGnotify* const note = PQnotifies(get())) {
    taken.push_back({note->be_pid, note->extra});
    PQfreemem(note);
  }
  return taken;
}

absl::StatusOr<std::vector<Connection::Notification>> Connection::AwaitNotifications(
    absl::Time deadline, int other) {
  ASSIGN_OR_RETURN(std::vector<Notification> taken, TakeNotifications());
  if (!taken.empty()) return taken;
  std::array descriptors = {pollfd{socket(), POLLIN}, pollfd{other, POLLIN},
                            pollfd{stop_->fd(), POLLIN}};
  PollUntil(descriptors, deadline);
  if (stop_->raised()) return Outage("interrupted");
  return TakeNotifications();
}

absl::Status Connection::Notify(const std::string& channel, const std::string& payload) {
  return Execute(absl::StrFormat(
      "SET LOCAL lock_timeout = '1s'; SET LOCAL synchronous_commit = off; NOTIFY %s, %s", channel,
      Literal(payload)));
}

absl::Status Connection::Listen(const std::string& channel) {
  return Execute("SET idle_session_timeout = '30s'; SET tcp_user_timeout = '30s'; LISTEN " +
                 channel);
}

bool Connection::broken() const { return abandoned_ || PQstatus(get()) != CONNECTION_OK; }
int Connection::socket() const { return PQsocket(get()); }
int Connection::backend_pid() const { return PQbackendPID(get()); }
int Connection::server_version() const { return PQserverVersion(get()); }

}  // namespace walpost::postgres
