#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "outbox/receipt.h"
#include "walpost/receipts.pb.h"

namespace walpost::relay {

// Gathers receipts into batches that a control store takes.
class ReceiptBatches {
 public:
  // Fits the megabyte that a broker takes by default.
  static constexpr size_t kMostPerBatch = 32768;

  // A batch of no receipts, which shows that the store takes them.
  static ReceiptBatch Empty();

  // Ignores one that has no identity.
  void Add(ReceiptBatch::Kind kind, const outbox::Receipt& receipt);
  size_t size() const { return size_; }
  std::vector<ReceiptBatch> Take();

 private:
  std::vector<ReceiptBatch> batches_;
  size_t size_ = 0;
};

// Fails if this release cannot read the batch.
absl::Status CheckFormat(const ReceiptBatch& batch);

void ForEachReceipt(const ReceiptBatch& batch,
                    absl::FunctionRef<void(const outbox::Digest&)> visit);

}  // namespace walpost::relay
