#include "postgres/wal/replication.h"

#include <glog/logging.h>
#include <libpq-fe.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/errors.h"
#include "postgres/quote.h"

namespace walpost::postgres {
namespace {

constexpr absl::Duration kFinishTimeout = absl::Seconds(1);

absl::Status PublicationMissingInWal(const absl::Status& cause) {
  return ContinuityError("the slot holds changes from a time when the publication did not exist")
      .Detail("PostgreSQL says: %s. The publication was dropped, or was made after the slot.",
              MessageOf(cause))
      .Hint("Run walpost recover to send what is missing.");
}

// From version 18, a missing publication is only a warning, and its changes are silently skipped.
void OnNotice(void* warning, const PGresult* notice) {
  const absl::Status said = QueryError(notice);
  const char* const function = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
  if (SqlState(said) == "55000" && function != nullptr &&
      std::string_view(function) == "LoadPublications") {
    *static_cast<absl::Status*>(warning) = PublicationMissingInWal(said);
  } else {
    LOG(WARNING) << "PostgreSQL says: " << MessageOf(said);
  }
}

// Null without TLS.
SSL* TlsOf(PGconn* connection) { return static_cast<SSL*>(PQsslStruct(connection, "OpenSSL")); }

// Whether PQconsumeInput would get more. The socket does not show what OpenSSL already holds.
bool InputWaits(PGconn* connection) {
  if (SSL* const tls = TlsOf(connection)) {
    if (char byte = 0; SSL_peek(tls, &byte, 1) > 0) return true;
    ERR_clear_error();  // libpq meets a lasting error itself, and words it.
    return false;
  }
  pollfd input{PQsocket(connection), POLLIN};
  return poll(&input, 1, 0) > 0;
}

}  // namespace

absl::StatusOr<Replication> Replication::Open(const PostgresConfig& config, const StopFlag& stop) {
  ASSIGN_OR_RETURN(Connection connection,
                   Connection::Open(config, stop, Connection::Kind::kReplication));
  Replication replication(std::move(connection));
  RETURN_IF_ERROR(replication.Identify());
  return replication;
}

absl::Status Replication::Identify() {
  const absl::StatusOr<Result> system = connection_.Query("IDENTIFY_SYSTEM");
  if (SqlState(system.status()) == "42601") {
    return ConfigError("%s does not pass replication commands on", ServerAddress(connection_.get()))
        .Detail("It is probably a connection pooler.")
        .Hint("Use the server's direct address in postgres.url.");
  }
  RETURN_IF_ERROR(system.status());
  if (!absl::SimpleAtoi((*system)[0].Text(0), &system_id_))
    return Failure("IDENTIFY_SYSTEM gave no system id");
  timeline_ = (*system)[0].Oid(1);

  ASSIGN_OR_RETURN(const Result self,
                   connection_.Query("SELECT pg_backend_pid(), extract(epoch FROM "
                                     "current_setting('wal_sender_timeout')::interval) * 1000"));
  backend_pid_ = static_cast<int>(self[0].Int(0));
  sender_timeout_ = absl::Milliseconds(self[0].Int(1));
  if (timeline_ == 1) return absl::OkStatus();

  const absl::StatusOr<Result> history =
      connection_.Query(absl::StrFormat("TIMELINE_HISTORY %d", timeline_));
  // pg_resetwal and some restores leave a later timeline with no history.
  if (SqlState(history.status()) == "58P01") return absl::OkStatus();
  RETURN_IF_ERROR(history.status());
  for (const absl::string_view line : absl::StrSplit(ToAbsl((*history)[0].View(1)), '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, '\t');
    if (uint32_t ancestor = 0; fields.size() >= 2 && absl::SimpleAtoi(fields[0], &ancestor)) {
      timeline_ends_[ancestor] = Lsn::Parse(fields[1]).value_or(Lsn{});
    }
  }
  return absl::OkStatus();
}

std::string Replication::TemporaryName() const {
  return absl::StrFormat("walpost_temporary_%d", backend_pid_);
}

absl::StatusOr<Replication::NewSlot> Replication::CreateSlot(const std::string& name) {
  const absl::Cleanup restore = [&] { connection_.set_timeout(Connection::kDefaultTimeout); };
  connection_.set_timeout(absl::InfiniteDuration());
  RETURN_IF_ERROR(connection_.Send(
      absl::StrFormat("CREATE_REPLICATION_SLOT %s LOGICAL pgoutput EXPORT_SNAPSHOT",
                      name.empty() ? TemporaryName() + " TEMPORARY" : Identifier(name))));
  pollfd answer{connection_.socket(), POLLIN};
  PollUntil({&answer, 1}, MonotonicNow() + absl::Seconds(2));
  LOG_IF(INFO, answer.revents == 0)
      << "a new slot waits for older transactions to end; to see them: SELECT pid, xact_start FROM "
         "pg_stat_activity WHERE backend_xid IS NOT NULL, and pg_prepared_xacts";
  ASSIGN_OR_RETURN(const Result slot, connection_.Receive());
  return NewSlot{slot[0].Text(0), slot[0].Position(1), slot[0].Text(2)};
}

absl::StatusOr<std::string> Replication::CopySlot(const std::string& slot) {
  RETURN_IF_ERROR(
      connection_.Execute(absl::StrFormat("SELECT pg_copy_logical_replication_slot(%s, %s, true)",
                                          Literal(slot), Literal(TemporaryName()))));
  return TemporaryName();
}

absl::Status Replication::EnableFailover(const std::string& slot) {
  if (connection_.server_version() < 170000) return absl::OkStatus();
  return connection_.Execute(
      absl::StrFormat("ALTER_REPLICATION_SLOT %s (FAILOVER true)", Identifier(slot)));
}

absl::Status Replication::Start(const std::string& slot, const std::string& publication,
                                bool messages) {
  PQsetNoticeReceiver(connection_.get(), OnNotice, warning_.get());
  // Protocol 1 sends a transaction only once it has committed, so rows can go out as they come.
  RETURN_IF_ERROR(connection_.Execute(absl::StrFormat(
      "START_REPLICATION SLOT %s LOGICAL 0/0 (proto_version '1', publication_names %s%s)",
      Identifier(slot), Literal(Identifier(publication)), messages ? ", messages 'true'" : "")));
  // Each message is a TLS record, for which OpenSSL would otherwise make two system calls.
  if (SSL* const tls = TlsOf(connection_.get())) SSL_set_read_ahead(tls, 1);
  return absl::OkStatus();
}

absl::Status Replication::Read(std::string_view& frame) {
  PGconn* const connection = connection_.get();
  char* bytes = nullptr;
  frame_.reset();
  int size = PQgetCopyData(connection, &bytes, 1);
  for (bool first = true; size == 0 && (first || InputWaits(connection)); first = false) {
    if (PQconsumeInput(connection) == 0) return ConnectionLost(connection);
    size = PQgetCopyData(connection, &bytes, 1);
  }
  frame_ = {bytes, PQfreemem};
  if (!warning_->ok()) [[unlikely]]
    return *warning_;
  if (size < 0) [[unlikely]]
    return StreamEnded();
  frame = {bytes, static_cast<size_t>(size)};
  return absl::OkStatus();
}

absl::Status Replication::StreamEnded() {
  connection_.set_timeout(kFinishTimeout);
  const absl::Status cause = connection_.ReceiveOne().status();
  if (SqlState(cause) == "42704") return PublicationMissingInWal(cause);
  if (cause.ok()) return Outage("PostgreSQL ended the stream; it is probably shutting down");
  if (SqlState(cause) == "XX000") {
    return Error(WithContext(cause, "PostgreSQL cannot decode the slot"))
        .Hint("If this repeats, install its latest minor release.");
  }
  return Outage("PostgreSQL ended the stream: %s", MessageOf(cause));
}

absl::Status Replication::Write(std::string_view frame) {
  PGconn* const connection = connection_.get();
  if (PQputCopyData(connection, frame.data(), static_cast<int>(frame.size())) < 0 ||
      PQflush(connection) < 0) {
    return ConnectionLost(connection);
  }
  return absl::OkStatus();
}

void Replication::Finish() {
  PGconn* const connection = connection_.get();
  if (PQputCopyEnd(connection, nullptr) != 1 || PQflush(connection) < 0) return;
  const absl::Time deadline = MonotonicNow() + kFinishTimeout;
  pollfd input{connection_.socket(), POLLIN};
  // First the rest of the stream, then the command's results; after those the slot is free.
  bool copying = true;
  while (MonotonicNow() < deadline) {
    char* bytes = nullptr;
    const int size = copying ? PQgetCopyData(connection, &bytes, 1) : -1;
    PQfreemem(bytes);
    if (size > 0) continue;
    copying = size == 0;
    if (!copying && PQisBusy(connection) == 0) {
      if (Result(PQgetResult(connection)).get() == nullptr) return;
      continue;
    }
    if (!InputWaits(connection)) PollUntil({&input, 1}, deadline);
    if (PQconsumeInput(connection) == 0) return;
  }
}

}  // namespace walpost::postgres
