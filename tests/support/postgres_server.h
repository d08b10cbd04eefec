#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/process.h"

struct pg_conn;

namespace walpost::test {

// Values in PostgreSQL's text form, with "NULL" for a NULL.
using SqlRows = std::vector<std::vector<std::string>>;

// One libpq connection. An SQL error throws.
class SqlSession {
 public:
  explicit SqlSession(const std::string& url);

  // Without parameters ($1...), `sql` may hold several statements; the last one's rows come back.
  SqlRows Sql(const std::string& sql, const Args& parameters = {});
  // The first column of the first row. Throws if there is none.
  std::string Value(const std::string& sql, const Args& parameters = {});
  int64_t Number(const std::string& sql, const Args& parameters = {});
  bool Holds(const std::string& sql, const Args& parameters = {});

  pg_conn* handle() const { return connection_.get(); }

 private:
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

struct PostgresOptions {
  Settings settings;
  // If WALPOST_TEST_PG_BIN's server, or else the distribution's, is older, conda-forge's is used.
  int min_version = 0;
  // If set, conda-forge's build of this major version is used, whatever else there is.
  int conda_version = 0;
  // Off saves time, and loses nothing unless the machine itself crashes.
  bool fsync = false;
};

// A private server with wal_level=logical that trusts every loopback connection.
class PostgresServer {
 public:
  explicit PostgresServer(const PostgresOptions& options = {});

  // A running standby, from a base backup. With `slot`, it streams through a new physical slot.
  std::unique_ptr<PostgresServer> NewStandby(const Settings& settings = {},
                                             const std::string& slot = "") const;
  void Promote() const;

  // Start waits until the server takes connections. Its settings stay for later starts.
  void Start(const Settings& settings = {});
  void Stop();   // A fast shutdown.
  void Crash();  // An immediate one.
  void Restart(const Settings& settings = {});

  // Returns its URL.
  std::string CreateDatabase(const std::string& name) const;
  std::string Url(const std::string& database = "postgres",
                  const std::string& user = "postgres") const;
  SqlSession Connect(const std::string& database = "postgres") const;
  SqlRows Sql(const std::string& sql, const std::string& database = "postgres") const;

  // Creates or replaces a file of the data directory, such as pg_hba.conf or server.key.
  void WriteDataFile(const std::string& name, const std::string& content) const;

  int port() const { return port_; }
  int major_version() const;
  const std::string& bin_directory() const { return bin_; }
  std::string data_directory() const { return folder_.Path("data"); }
  // The postmaster. Its err() is the server's log since the last start.
  Process& process() { return *process_; }

 private:
  PostgresServer(const PostgresServer& primary, const Settings& settings, const std::string& slot);

  ScratchDir folder_{"postgres"};
  std::string bin_;
  int port_;
  Settings settings_;
  std::unique_ptr<Process> process_;
};

}  // namespace walpost::test
