#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "relay/control_link.h"
#include "relay/polled_table.h"
#include "relay/source.h"

namespace walpost::relay {

// Events from a polled table. Each row is a transaction of its own, at the next of a run of made-up
// positions. The marks are both checkpoint and receipts, so the relay must store through link().
// Does no I/O.
class PollSource final : public Source {
 public:
  // Orders still come through `orders`.
  PollSource(PolledTable& table, ControlLink& orders) : table_(table), link_(*this, orders) {}

  ControlLink& link() { return link_; }
  // The orders, if they have changed since the last call.
  std::optional<Orders> TakeOrders() { return std::exchange(new_orders_, std::nullopt); }

  absl::StatusOr<bool> Open() override;
  absl::StatusOr<ServerFacts> Inspect() override { return facts_; }
  void Recall(const ControlState& control) override;
  absl::Status Next(Item& item) override;
  absl::Status Map(Position position, outbox::Record& record) override;
  bool streams_messages() const override { return false; }
  absl::Status Report(Lsn /*received*/, Lsn /*confirmed*/, bool /*request_reply*/) override {
    return absl::OkStatus();
  }
  absl::Duration report_timeout() const override { return absl::ZeroDuration(); }
  void Close(bool gracefully) override;

  bool polls() const override { return true; }
  uint32_t row_version() const override { return row().version; }
  void Skip() override;
  std::string HandOver() override;
  void Rewind() override;

 private:
  class MarkingLink final : public ControlLink {
   public:
    MarkingLink(PollSource& source, ControlLink& orders) : source_(source), orders_(orders) {}

    void Open(Role /*role*/) override { orders_.Open(Role::kFollow); }
    absl::StatusOr<std::optional<Opened>> PollOpen() override { return orders_.PollOpen(); }
    void Store(const Checkpoint& checkpoint, std::vector<ReceiptBatch> receipts) override;
    void Poll(ControlNews& news) override;
    void Close() override { orders_.Close(); }

   private:
    PollSource& source_;
    ControlLink& orders_;
  };

  // Of the read that was last asked for.
  enum class Reading : uint8_t { kEnded, kNothingYet, kGivingRows, kUnwanted };

  const PolledRow& row() const { return news_.lots.front().rows[index_]; }
  void Discard();
  void EndRead(Item& item);

  PolledTable& table_;
  MarkingLink link_;
  ServerFacts facts_;
  std::optional<Orders> new_orders_;
  std::vector<std::string> skipped_;
  bool paused_ = false;

  PolledTable::News news_;
  Reading reading_ = Reading::kEnded;
  size_t index_ = 0;                           // Of the present row, in the first lot.
  Item::Kind next_kind_ = Item::Kind::kBegin;  // Which part of that row's transaction.
  bool rewound_ = false;                       // No read since has come to its end.

  Lsn next_{1};
  std::deque<std::pair<Lsn, std::string>> unmarked_;
  Lsn marking_;
  Lsn marked_{1};  // Every row before this is marked, skipped or parked.
};

}  // namespace walpost::relay
