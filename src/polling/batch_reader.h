#pragma once

#include <functional>
#include <vector>

#include "polling/key_shares.h"
#include "relay/polled_table.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::polling {

// Reads a poller's tables in turn, a batch from each. It blocks.
class BatchReader {
 public:
  using Give = std::function<void(relay::PolledTable::Lot)>;

  // All must outlive it.
  BatchReader(postgres::Connection& connection, const OutboxConfig& config, outbox::Mapper& mapper,
              const std::vector<postgres::MarkedTable>& tables, const KeyShares& shares)
      : connection_(connection),
        config_(config),
        mapper_(mapper),
        tables_(tables),
        shares_(shares) {}

  // Gives the rows of the next table that has any, in lots as they arrive.
  absl::Status Read(const relay::PolledTable::Request& request, const Give& give);
  // Every table has had its turn, and none had more rows than it gave.
  bool exhausted() const { return exhausted_; }
  // That of the last batch.
  const postgres::MarkedTable& table() const { return tables_[last_]; }

 private:
  // Gives whether rows were left.
  absl::StatusOr<bool> ReadBatch(const std::string& where, const Give& give);

  postgres::Connection& connection_;
  const OutboxConfig& config_;
  outbox::Mapper& mapper_;
  const std::vector<postgres::MarkedTable>& tables_;
  const KeyShares& shares_;
  size_t last_ = 0;
  size_t next_ = 0;
  int limit_ = 1;
  bool any_left_ = false;  // In this round.
  bool exhausted_ = false;
};

}  // namespace walpost::polling
