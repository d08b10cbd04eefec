#pragma once

#include <string>
#include <vector>

#include "postgres/poll/marked_table.h"

namespace walpost::postgres {

// The shares of the keys that one poller serves. Each is an advisory lock on the connection that
// also reads and marks the rows, so a poller that has lost a share can do neither.
class KeyShares {
 public:
  static constexpr int kCount = 16;

  // Also listens for the trigger of sql/notify.sql. The connection must outlive the result.
  static absl::StatusOr<KeyShares> Join(Connection& connection, const OutboxTable& table);

  // Takes free shares, or gives some up, until it has its part. Call it with nothing in flight.
  absl::Status Balance();
  int size() const { return static_cast<int>(held_.size()); }
  // The condition for the rows of these shares.
  std::string Condition(const MarkedTable& table) const;

  // Sleeps until the trigger fires, `other` is readable, or the monotonic deadline.
  void AwaitInsert(int other, absl::Time deadline);

 private:
  KeyShares(Connection& connection, std::string lock_class)
      : connection_(&connection), class_(std::move(lock_class)) {}
  bool TakeNotifications();

  Connection* connection_;
  std::string class_;
  std::vector<int> held_;
};

}  // namespace walpost::postgres
