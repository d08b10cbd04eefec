#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/wakeup.h"
#include "postgres/result.h"

struct pg_conn;

namespace walpost {
class PostgresConfig;
}

namespace walpost::postgres {

// A connection to the primary, with the output settings that outbox::Row promises. No call blocks
// past its timeout or after the stop flag is raised. Used by one thread at a time.
class Connection {
 public:
  enum class Kind : uint8_t { kSql, kReplication, kSqlOnStandby };
  using Parameters = std::vector<std::optional<std::string>>;

  static constexpr absl::Duration kDefaultTimeout = absl::Seconds(10);

  // `stop` must outlive the connection.
  static absl::StatusOr<Connection> Open(const PostgresConfig& config, const StopFlag& stop,
                                         Kind kind = Kind::kSql,
                                         absl::Duration timeout = kDefaultTimeout);

  // Gives the last statement's result. Only without parameters may `sql` hold several statements,
  // or go to a replication connection. After a timeout the connection is broken.
  absl::StatusOr<Result> Query(const std::string& sql, const Parameters& parameters = {});
  absl::Status Execute(const std::string& sql, const Parameters& parameters = {}) {
    return Query(sql, parameters).status();
  }
  // Query in two halves, so that the server can work while the caller does.
  absl::Status Send(const std::string& sql, const Parameters& parameters = {});
  absl::StatusOr<Result> Receive();
  // Right after Send: each row then comes as a result of its own.
  void ReceiveRowByRow();
  // The next of the query's results; one with a null get() follows the last.
  absl::StatusOr<Result> ReceiveOne();

  struct Notification {
    int sender_pid = 0;
    std::string payload;
  };
  // Those that have come, for all channels listened to. Never blocks.
  absl::StatusOr<std::vector<Notification>> TakeNotifications();
  // The same, but if there are none it waits: for one, for `other` to be readable, or until the
  // monotonic deadline.
  absl::StatusOr<std::vector<Notification>> AwaitNotifications(absl::Time deadline, int other = -1);

  // Gives up after a second if another commit holds the lock on notifications.
  absl::Status Notify(const std::string& channel, const std::string& payload);
  // Listens on a channel. A listener that stops reading would fill the server's queue, so from now
  // on the session is ended if it runs no query for 30 s.
  absl::Status Listen(const std::string& channel);

  // For each later query. InfiniteDuration suits those that may wait for locks or read a table.
  void set_timeout(absl::Duration timeout) { timeout_ = timeout; }
  absl::Duration timeout() const { return timeout_; }

  bool broken() const;
  int socket() const;
  int backend_pid() const;
  int server_version() const;  // Such as 170002.
  pg_conn* get() const { return connection_.get(); }

 private:
  struct Deleter {
    void operator()(pg_conn* connection) const;
  };

  Connection(pg_conn* connection, const StopFlag& stop) : connection_(connection), stop_(&stop) {}
  absl::Status Handshake(absl::Time deadline);
  absl::Status Configure();
  absl::Status Await(short events, absl::Time deadline);  // NOLINT(google-runtime-int): as in poll.

  std::unique_ptr<pg_conn, Deleter> connection_;
  const StopFlag* stop_;
  absl::Duration timeout_ = kDefaultTimeout;
  bool abandoned_ = false;
};

}  // namespace walpost::postgres
