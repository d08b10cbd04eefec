#include "support/postgres_server.h"

#include <libpq-fe.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

#include "support/network.h"

namespace walpost::test {

SqlSession::SqlSession(const std::string& url) : connection_(PQconnectdb(url.c_str()), PQfinish) {
  if (PQstatus(handle()) != CONNECTION_OK) throw std::runtime_error(PQerrorMessage(handle()));
  PQsetNoticeProcessor(handle(), [](void*, const char*) {}, nullptr);
}

SqlRows SqlSession::Sql(const std::string& sql, const Args& parameters) {
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const std::unique_ptr<PGresult, decltype(&PQclear)> owner(
      values.empty() ? PQexec(handle(), sql.c_str())
                     : PQexecParams(handle(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                                    values.data(), nullptr, nullptr, 0),
      PQclear);
  const PGresult* result = owner.get();
  if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK) {
    throw std::runtime_error(PQerrorMessage(handle()) + ("in: " + sql.substr(0, 500)));
  }
  SqlRows rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      const bool null = PQgetisnull(result, row, column) != 0;
      rows[row].emplace_back(null ? "NULL" : PQgetvalue(result, row, column));
    }
  }
  return rows;
}

std::string SqlSession::Value(const std::string& sql, const Args& parameters) {
  const SqlRows rows = Sql(sql, parameters);
  if (rows.empty()) throw std::runtime_error("no row came from: " + sql);
  return rows[0].at(0);
}

int64_t SqlSession::Number(const std::string& sql, const Args& parameters) {
  return std::stoll(Value(sql, parameters));
}

bool SqlSession::Holds(const std::string& sql, const Args& parameters) {
  return Sql(sql, parameters) == SqlRows{{"t"}};
}

PostgresServer::PostgresServer(const PostgresOptions& options)
    : bin_(OutputOf(
          ServerCommand(options.conda_version != 0
                            ? Args{"conda_postgres_bin", std::to_string(options.conda_version)}
                            : Args{"postgres_bin", std::to_string(options.min_version)}),
          kFetchPatience)),
      port_(FreePort()),
      settings_{{"fsync", options.fsync ? "on" : "off"}} {
  OutputOf(ServerCommand({"postgres_init", bin_, folder_.path()}));
  Start(options.settings);
}

PostgresServer::PostgresServer(const PostgresServer& primary, const Settings& settings,
                               const std::string& slot)
    : bin_(primary.bin_), port_(FreePort()), settings_(primary.settings_) {
  Args clone = {"postgres_clone", bin_, folder_.path(), primary.Url()};
  if (!slot.empty()) clone.insert(clone.end(), {"--create-slot", "--slot=" + slot});
  OutputOf(ServerCommand(clone));
  Start(settings);
}

std::unique_ptr<PostgresServer> PostgresServer::NewStandby(const Settings& settings,
                                                           const std::string& slot) const {
  return std::unique_ptr<PostgresServer>(new PostgresServer(*this, settings, slot));
}

void PostgresServer::Promote() const {
  if (!Connect().Holds("SELECT pg_promote()")) throw std::runtime_error("promotion timed out");
}

void PostgresServer::Start(const Settings& settings) {
  settings_.insert(settings_.end(), settings.begin(), settings.end());
  process_.reset();
  process_ = std::make_unique<Process>(
      ServerCommand({"postgres_run", bin_, folder_.path(), std::to_string(port_)}, settings_),
      ProcessOptions{.kill_signal = SIGQUIT});
  const auto settled = [this] {
    return !process_->Running() || PQping(Url().c_str()) == PQPING_OK;
  };
  if (!WaitFor(settled) || !process_->Running()) {
    throw std::runtime_error("PostgreSQL did not start:\n" + process_->err());
  }
}

void PostgresServer::Stop() {
  process_->Signal(SIGINT);
  process_->Wait();
}

void PostgresServer::Crash() { process_->Kill(); }

void PostgresServer::Restart(const Settings& settings) {
  Stop();
  Start(settings);
}

std::string PostgresServer::CreateDatabase(const std::string& name) const {
  Sql("CREATE DATABASE \"" + name + "\"");
  return Url(name);
}

std::string PostgresServer::Url(const std::string& database, const std::string& user) const {
  return "postgresql://" + user + "@" + LoopbackAddress(port_) + "/" + database;
}

SqlSession PostgresServer::Connect(const std::string& database) const {
  return SqlSession(Url(database));
}

SqlRows PostgresServer::Sql(const std::string& sql, const std::string& database) const {
  return Connect(database).Sql(sql);
}

void PostgresServer::WriteDataFile(const std::string& name, const std::string& content) const {
  const std::string path = folder_.Write("data/" + name, content);
  struct stat data{};
  if (stat(data_directory().c_str(), &data) != 0 || chmod(path.c_str(), 0600) != 0 ||
      chown(path.c_str(), data.st_uid, data.st_gid) != 0) {
    throw std::runtime_error("could not hand " + path + " to the server's user");
  }
}

int PostgresServer::major_version() const { return std::stoi(folder_.Read("data/PG_VERSION")); }

}  // namespace walpost::test
