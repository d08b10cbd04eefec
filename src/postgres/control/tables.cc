#include "postgres/control/tables.h"

#include <glog/logging.h>

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "config/control.h"
#include "postgres/conninfo.h"
#include "postgres/quote.h"
#include "postgres/row_security.h"
#include "postgres/table_access.h"
#include "sql/control.h"

namespace walpost::postgres {
namespace {

// Unlike to_regclass, this needs no privilege on the schema.
constexpr const char* kFind = R"sql(
SELECT c.oid, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = $1 AND c.relname IN ('walpost_control', 'walpost_receipts'))sql";

absl::StatusOr<PostgresConfig> ServerOf(const Config& config) {
  if (config.control().url().empty()) return config.postgres();
  PostgresConfig other;
  other.set_url(config.control().url());
  ASSIGN_OR_RETURN(Conninfo theirs, EffectiveConninfo(other));
  ASSIGN_OR_RETURN(Conninfo ours, EffectiveConninfo(config.postgres()));
  // A password is shown to no other server than the one that it was given for.
  if (!theirs.contains("password") &&
      std::ranges::all_of(std::array{"host", "hostaddr", "port", "user"},
                          [&](const char* key) { return theirs[key] == ours[key]; })) {
    other.set_password(config.postgres().password());
    other.set_password_command(config.postgres().password_command());
  }
  return other;
}

absl::StatusOr<Connection> ConnectToStore(const Config& config, const StopFlag& stop,
                                          absl::Duration timeout) {
  ASSIGN_OR_RETURN(const PostgresConfig server, ServerOf(config));
  ASSIGN_OR_RETURN(Connection connection,
                   Connection::Open(server, stop, Connection::Kind::kSql, timeout));
  // The slot is confirmed on the strength of a commit, so that must be as durable as can be.
  RETURN_IF_ERROR(connection.Execute("SET synchronous_commit = on"));
  return connection;
}

absl::Status BlamingControlUrl(const absl::Status& failure) {
  const auto renamed = [](const std::string& text) {
    return absl::StrReplaceAll(text, {{"postgres.url", "control.url"}});
  };
  return Error(failure.code(), "control store: " + renamed(MessageOf(failure)))
      .Detail("%s", DetailOf(failure))
      .Hint("%s", renamed(HintOf(failure)));
}

}  // namespace

std::string ControlTablesSql(const Config& config) {
  return absl::StrReplaceAll(sql::control,
                             {{"public.", Identifier(config.control().schema()) + "."}});
}

ControlTables::ControlTables(Config config, const StopFlag& stop, absl::Duration timeout)
    : config_(std::move(config)),
      stop_(stop),
      timeout_(timeout),
      control_(Identifier(config_.control().schema(), "walpost_control")),
      receipts_(Identifier(config_.control().schema(), "walpost_receipts")) {}

absl::StatusOr<Connection*> ControlTables::Connect() {
  if (connection_ && (pinned_ || !connection_->broken())) return &*connection_;
  absl::StatusOr<Connection> opened = ConnectToStore(config_, stop_, timeout_);
  if (!opened.ok())
    return config_.control().url().empty() ? opened.status() : BlamingControlUrl(opened.status());
  found_for_.reset();
  return &connection_.emplace(*std::move(opened));
}

absl::StatusOr<bool> ControlTables::Exist(RowUse use) {
  ASSIGN_OR_RETURN(Connection* const connection, Connect());
  if (found_for_ >= use) return true;
  const std::string& schema = config_.control().schema();
  ASSIGN_OR_RETURN(const Result tables, connection->Query(kFind, {schema}));
  for (const Result::Row table : tables) {
    // A policy could make it seem that there is no checkpoint.
    RETURN_IF_ERROR(
        RequireEveryRow(*connection, {table.Oid(0), schema, table.Text(1)}, use).status());
  }
  if (tables.size() == 2) found_for_ = use;
  if (tables.size() != 1) return !tables.empty();
  return ConfigError("only one of tables %s and %s exists", Printable(control_),
                     Printable(receipts_))
      .Hint("Restore the other, or run share/walpost/sql/control.sql to make an empty one.");
}

absl::Status ControlTables::Create() {
  ASSIGN_OR_RETURN(const bool exist, Exist(RowUse::kAll));
  if (exist) return absl::OkStatus();
  ASSIGN_OR_RETURN(Connection* const connection, Connect());
  // IF NOT EXISTS does not wait for another session that is making the same table.
  absl::Status created = connection->Execute(
      "SELECT pg_advisory_xact_lock(hashtext('walpost control')); " + ControlTablesSql(config_));
  if (AccessError.Is(created) || ConfigError.Is(created)) {
    return ConfigError("could not create the control table %s", Printable(control_))
        .Detail("PostgreSQL said: %s.", MessageOf(created))
        .Hint(
            "Have the schema's owner run what walpost init --dry-run prints, or set control.schema "
            "to a schema in which this role may create tables.");
  }
  RETURN_IF_ERROR(created);
  if (!config_.control().url().empty()) return created;
  // Default privileges may have opened them to roles that could then forge a receipt.
  const absl::Status closed = RestrictToOutboxReaders(*connection, config_, {control_, receipts_});
  LOG_IF(WARNING, !closed.ok()) << OneLine(closed);
  return created;
}

absl::StatusOr<Result> ControlTables::Query(const std::string& sql,
                                            Connection::Parameters parameters) {
  ASSIGN_OR_RETURN(Connection* const connection, Connect());
  parameters.emplace(parameters.begin(), config_.name());
  absl::StatusOr<Result> result = connection->Query(
      absl::StrReplaceAll(sql, {{"{control}", control_},
                                {"{receipts}", receipts_},
                                {"{destination}", Literal(config::DestinationKey(config_))}}),
      parameters);
  if (ConfigError.Is(result.status())) {
    // A relay that starts afresh finds the tables gone, and says what that means.
    found_for_.reset();
    return Outage("the control tables have changed: %s", MessageOf(result.status()));
  }
  if (Outage.Is(result.status()) && !stop_.raised()) {
    return Error(WithContext(result.status(), "control store"))
        .Hint(
            "Check that its server is up and takes writes, and look for a lock on %s or a missing "
            "synchronous standby.",
            Printable(control_));
  }
  if (!AccessError.Is(result.status())) return result;
  return Error(result.status())
      .Hint("Run GRANT SELECT, INSERT, UPDATE, DELETE ON %s, %s TO the role.", Printable(control_),
            Printable(receipts_));
}

}  // namespace walpost::postgres
