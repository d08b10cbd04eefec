#pragma once

#include <memory>
#include <string>

#include "postgres/control/receipt_table.h"
#include "relay/control_records.h"
#include "relay/control_store.h"

namespace walpost::postgres {

// The control store in PostgreSQL: a row for each key, and a table of receipts.
class Store final : public relay::ControlStore {
 public:
  static absl::StatusOr<std::unique_ptr<relay::ControlStore>> Open(const Config& config,
                                                                   const StopFlag& stop,
                                                                   absl::Duration timeout);

  absl::Status Prepare() override { return tables_.Create(); }
  absl::StatusOr<relay::ControlState> Read() override;
  absl::StatusOr<uint64_t> Claim() override;
  absl::Status Write(const ControlRecord& record) override { return Put(record).status(); }
  absl::Status Tidy() override;
  absl::StatusOr<std::optional<relay::ControlState>> Follow(const Wakeup& interrupt) override;
  absl::Status Hurry(Lsn position) override { return Notify(position.ToString()); }

  absl::Status PrepareReceipts() override { return receipts_.Prepare(); }
  absl::Status AddReceipts(std::span<const ReceiptBatch> batches) override {
    return receipts_.Add(batches);
  }
  absl::Status ReadReceipts(const relay::ReceiptQuery& query,
                            const std::function<bool(const ReceiptBatch&)>& visit) override {
    return receipts_.Read(query, visit);
  }
  absl::StatusOr<absl::Time> ReceiptsKeptSince() override { return receipts_.KeptSince(); }

 private:
  Store(const Config& config, const StopFlag& stop, absl::Duration timeout);

  // Gives how often the record's key has been written.
  absl::StatusOr<uint64_t> Put(const ControlRecord& record);
  absl::Status Notify(const std::string& payload);
  // Changes whenever anything but a checkpoint does.
  absl::StatusOr<std::string> ReadVersion();

  ControlTables tables_;
  ReceiptTable receipts_{tables_};
  const std::string channel_;
  std::string version_told_;
  Lsn awaited_;
  bool claimed_ = false;
  std::optional<absl::Time> next_look_;  // Set once it listens.
};

}  // namespace walpost::postgres
