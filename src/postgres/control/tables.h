#pragma once

#include <optional>
#include <string>

#include "postgres/connection.h"
#include "postgres/row_security.h"
#include "walpost/config.pb.h"

namespace walpost::postgres {

// sql/control.sql, for the configured schema.
std::string ControlTablesSql(const Config& config);

// The way to the tables of sql/control.sql.
class ControlTables {
 public:
  ControlTables(Config config, const StopFlag& stop, absl::Duration timeout);

  // Connects if need be, and again after a failure, until Pin is called.
  absl::StatusOr<Connection*> Connect();
  // Another connection might reach another server, where a generation means something else.
  void Pin() { pinned_ = true; }

  // Fails if row-level security is in the way of that use.
  absl::StatusOr<bool> Exist(RowUse use = RowUse::kRead);
  absl::Status Create();
  // In `sql`, {control} and {receipts} stand for the tables, $1 for the relay's name, and
  // {destination} for its destination.
  absl::StatusOr<Result> Query(const std::string& sql, Connection::Parameters parameters = {});

  const Config& config() const { return config_; }
  // These are quoted for SQL.
  const std::string& control() const { return control_; }
  const std::string& receipts() const { return receipts_; }

 private:
  const Config config_;
  const StopFlag& stop_;
  const absl::Duration timeout_;
  const std::string control_;
  const std::string receipts_;
  std::optional<Connection> connection_;
  bool pinned_ = false;
  std::optional<RowUse> found_for_;
};

}  // namespace walpost::postgres
