#pragma once

#include <string>
#include <vector>

#include "postgres/marked_table.h"

namespace walpost::polling {

// The shares of the keys that one poller serves. Each is an advisory lock on the connection that
// also reads and marks the rows, so a poller that has lost a share can do neither.
class KeyShares {
 public:
  static constexpr int kCount = 16;

  // The connection must outlive it.
  KeyShares(postgres::Connection& connection, const postgres::OutboxTable& table);

  // Takes free shares, or gives some up, until it has its part. Others leave it a part only from
  // the first call on. Call it with nothing in flight.
  absl::Status Balance();
  // Takes every share, or none.
  absl::StatusOr<bool> TakeAll();

  int size() const { return static_cast<int>(held_.size()); }
  // The condition for the rows of these shares.
  std::string Condition(const postgres::MarkedTable& table) const;

 private:
  absl::StatusOr<bool> Take(int share);
  absl::Status KeepOnly(int count);

  postgres::Connection& connection_;
  const std::string class_;  // An SQL expression.
  bool counted_ = false;
  std::vector<int> held_;
};

}  // namespace walpost::polling
