#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/lsn.h"
#include "postgres/connection.h"

namespace walpost::postgres {

// A replication connection: slots, then at most one stream.
class Replication {
 public:
  static absl::StatusOr<Replication> Open(const PostgresConfig& config, const StopFlag& stop);

  uint64_t system_id() const { return system_id_; }
  uint32_t timeline() const { return timeline_; }
  // Where each ancestor of that timeline ended.
  const std::map<uint32_t, Lsn>& timeline_ends() const { return timeline_ends_; }
  int backend_pid() const { return backend_pid_; }
  absl::Duration sender_timeout() const { return sender_timeout_; }
  Connection& connection() { return connection_; }
  const Connection& connection() const { return connection_; }

  struct NewSlot {
    std::string name;
    Lsn start;
    // Shows exactly what the slot will not stream. It lasts until this connection's next command.
    std::string snapshot;
  };
  // Waits for as long as a transaction that began earlier is writing, and says so. Without a name,
  // the slot is temporary: it goes when this connection does.
  absl::StatusOr<NewSlot> CreateSlot(const std::string& name = "");
  // A temporary copy of a slot, which may be in use. Gives its name.
  absl::StatusOr<std::string> CopySlot(const std::string& slot);
  // On PostgreSQL 17 and later, has standbys keep a copy of this idle slot.
  absl::Status EnableFailover(const std::string& slot);

  // Streams from the slot's own position.
  absl::Status Start(const std::string& slot, const std::string& publication, bool messages);
  // The next frame, valid until the next call; empty if none has arrived. Never blocks.
  absl::Status Read(std::string_view& frame);
  // Never blocks.
  absl::Status Write(std::string_view frame);
  // Waits briefly for the server to end the stream, by when it has acted on all that we wrote.
  void Finish();

 private:
  explicit Replication(Connection connection) : connection_(std::move(connection)) {}
  absl::Status Identify();
  absl::Status StreamEnded();
  std::string TemporaryName() const;

  Connection connection_;
  uint64_t system_id_ = 0;
  uint32_t timeline_ = 0;
  std::map<uint32_t, Lsn> timeline_ends_;
  int backend_pid_ = 0;
  absl::Duration sender_timeout_;

  std::unique_ptr<char, void (*)(void*)> frame_{nullptr, nullptr};
  // Set by libpq's notice callback, hence the stable address.
  std::unique_ptr<absl::Status> warning_ = std::make_unique<absl::Status>();
};

}  // namespace walpost::postgres
