#include "relay/receipt_batches.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/status.h"

namespace walpost::relay {
namespace {

constexpr uint32_t kFormatVersion = 1;
constexpr size_t kReceiptBytes = 14;

static_assert(std::endian::native == std::endian::little);

}  // namespace

ReceiptBatch ReceiptBatches::Empty() {
  ReceiptBatch batch;
  batch.set_format_version(kFormatVersion);
  // An empty range, so that no search has to stop for it.
  batch.set_oldest_us(std::numeric_limits<int64_t>::max());
  batch.set_newest_us(std::numeric_limits<int64_t>::min());
  return batch;
}

void ReceiptBatches::Add(ReceiptBatch::Kind kind, const outbox::Receipt& receipt) {
  if (receipt.identity == 0) return;
  auto batch = std::ranges::find(batches_.rbegin(), batches_.rend(), kind, &ReceiptBatch::kind);
  if (batch == batches_.rend() || batch->receipts().size() >= kMostPerBatch * kReceiptBytes) {
    batches_.push_back(Empty());
    batch = batches_.rbegin();
    batch->set_kind(kind);
  }
  if (receipt.created_us == outbox::Receipt::kUnknownTime) {
    batch->clear_oldest_us();
    batch->clear_newest_us();
  } else if (batch->has_oldest_us()) {
    batch->set_oldest_us(std::min(batch->oldest_us(), receipt.created_us));
    batch->set_newest_us(std::max(batch->newest_us(), receipt.created_us));
  }
  const std::array<uint64_t, 2> words = {receipt.identity,
                                         receipt.content | uint64_t{receipt.CreatedDigest()} << 24};
  batch->mutable_receipts()->append(reinterpret_cast<const char*>(words.data()), kReceiptBytes);
  ++size_;
}

std::vector<ReceiptBatch> ReceiptBatches::Take() {
  size_ = 0;
  return std::exchange(batches_, {});
}

absl::Status CheckFormat(const ReceiptBatch& batch) {
  if (batch.format_version() > kFormatVersion) {
    return ConfigError("a batch of receipts has format version %d", batch.format_version())
        .Hint("A later walpost wrote it; upgrade this one.");
  }
  if (batch.format_version() != 0 && batch.receipts().size() % kReceiptBytes == 0)
    return absl::OkStatus();
  return ConfigError("cannot read a batch of receipts")
      .Detail("Something other than walpost wrote it.")
      .Hint("Give the receipts a place of their own, such as with kafka.receipts_topic.");
}

void ForEachReceipt(const ReceiptBatch& batch,
                    absl::FunctionRef<void(const outbox::Digest&)> visit) {
  constexpr uint32_t kMask = (1 << 24) - 1;
  const std::string& bytes = batch.receipts();
  for (size_t at = 0; at + kReceiptBytes <= bytes.size(); at += kReceiptBytes) {
    std::array<uint64_t, 2> words{};
    std::memcpy(words.data(), &bytes[at], kReceiptBytes);
    visit(
        {words[0], static_cast<uint32_t>(words[1]) & kMask, static_cast<uint32_t>(words[1] >> 24)});
  }
}

}  // namespace walpost::relay
