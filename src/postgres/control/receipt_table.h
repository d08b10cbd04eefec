#pragma once

#include <functional>
#include <span>

#include "postgres/control/tables.h"
#include "relay/control_store.h"

namespace walpost::postgres {

// The receipts' half of the Store: a row for each batch.
class ReceiptTable {
 public:
  explicit ReceiptTable(ControlTables& tables) : tables_(tables) {}

  absl::Status Prepare();
  absl::Status Add(std::span<const ReceiptBatch> batches);
  absl::Status Read(const relay::ReceiptQuery& query,
                    const std::function<bool(const ReceiptBatch&)>& visit);
  absl::StatusOr<absl::Time> KeptSince();
  // Deletes batches that are past their time, and joins the small ones added since the last call.
  absl::Status Tidy();

 private:
  // Inside a transaction. Gives false if `visit` did.
  absl::StatusOr<bool> Search(Connection& connection, const relay::ReceiptQuery& query,
                              const char* age,
                              const std::function<bool(const ReceiptBatch&)>& visit);

  ControlTables& tables_;
  absl::Time joined_until_ = absl::Now();
};

}  // namespace walpost::postgres
