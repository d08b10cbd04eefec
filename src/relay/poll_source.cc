#include "relay/poll_source.h"

#include <algorithm>
#include <limits>

#include "base/status.h"

namespace walpost::relay {

using Kind = Item::Kind;

absl::StatusOr<bool> PollSource::Open() {
  ASSIGN_OR_RETURN(const PolledTable::Opened opened, table_.Open());
  // Events leave the quarantine in the order of their positions.
  next_ = marked_ = std::max(marked_, Lsn{opened.last_parked.value + 1});
  rewound_ = true;
  facts_ = {.wal_end = Lsn{std::numeric_limits<uint64_t>::max()},
            .slot = SlotFacts{.confirmed = next_},
            .any_parked = opened.last_parked != Lsn{}};
  for (const std::string& name : opened.tables) {
    Membership& table = *facts_.origin.add_tables();
    table.set_table(name);
    table.set_table_oid(facts_.origin.tables_size());
    table.set_published(true);
  }
  return true;
}

void PollSource::Recall(const ControlState& control) {
  paused_ = control.orders.pause.has_value();
  new_orders_ = control.orders;
}

absl::Status PollSource::Next(Item& item) {
  item = {.kind = next_kind_};
  if (item.kind == Kind::kEvent) {
    unmarked_.emplace_back(next_, row().address);
    next_kind_ = Kind::kCommit;
    return absl::OkStatus();
  }
  if (item.kind == Kind::kCommit) {
    item.lsn = next_ = Lsn{next_.value + 1};
    next_kind_ = Kind::kBegin;
    if (++index_ == news_.lots.front().rows.size()) {
      news_.lots.pop_front();
      index_ = 0;
    }
    return absl::OkStatus();
  }
  if (news_.lots.empty()) table_.Poll(news_);
  RETURN_IF_ERROR(news_.failure);
  // Rows may be changed, or marked by hand, before the pause ends.
  if (paused_ || reading_ == Reading::kUnwanted) Discard();
  if (!news_.lots.empty()) {
    reading_ = Reading::kGivingRows;
    rewound_ = false;
    item.lsn = next_;
    item.commit_time = row().created;
    next_kind_ = Kind::kEvent;
    return absl::OkStatus();
  }
  item.kind = Kind::kNone;
  if (std::exchange(news_.read_ended, false)) {
    EndRead(item);
  } else if (reading_ == Reading::kEnded && marked_ >= next_) {
    reading_ = paused_ ? Reading::kUnwanted : Reading::kNothingYet;
    table_.Read({.paused = paused_, .again = rewound_, .skipped = skipped_});
  }
  return absl::OkStatus();
}

void PollSource::EndRead(Item& item) {
  // The row that the relay may be halted on has gone, so its position is passed.
  if (std::exchange(reading_, Reading::kEnded) == Reading::kNothingYet &&
      std::exchange(rewound_, false)) {
    ++next_.value;
  }
  item = {.kind = Kind::kKeepalive, .lsn = next_, .standing_by = news_.standing_by};
}

absl::Status PollSource::Map(Position /*position*/, outbox::Record& record) {
  record = row().record;
  return row().fault;
}

void PollSource::Skip() {
  unmarked_.pop_back();
  skipped_.push_back(row().address);
}

std::string PollSource::HandOver() {
  unmarked_.pop_back();
  return row().name;
}

void PollSource::Discard() {
  news_.lots.clear();
  index_ = 0;
  if (reading_ != Reading::kEnded) reading_ = Reading::kUnwanted;
}

void PollSource::Rewind() {
  unmarked_.pop_back();
  next_kind_ = Kind::kBegin;
  rewound_ = true;
  Discard();
}

void PollSource::Close(bool /*gracefully*/) {
  table_.Close();
  news_ = {};
  reading_ = Reading::kEnded;
  index_ = 0;
  next_kind_ = Kind::kBegin;
  unmarked_.clear();
}

void PollSource::MarkingLink::Store(const Checkpoint& checkpoint,
                                    std::vector<ReceiptBatch> /*receipts*/) {
  auto& unmarked = source_.unmarked_;
  source_.marking_ = Lsn{checkpoint.position()};
  // The checkpoint may come between a row's event and its commit.
  const Lsn last_delivered{checkpoint.last_delivered().commit_lsn()};
  std::vector<std::string> addresses;
  for (; !unmarked.empty() && unmarked.front().first <= last_delivered; unmarked.pop_front())
    addresses.push_back(std::move(unmarked.front().second));
  source_.table_.Mark(std::move(addresses));
}

void PollSource::MarkingLink::Poll(ControlNews& news) {
  orders_.Poll(news);
  PolledTable::News& heard = source_.news_;
  source_.table_.Poll(heard);
  news.failure.Update(heard.failure);
  if (!std::exchange(heard.marked, false)) return;
  source_.marked_ = source_.marking_;
  news.checkpoint_stored = true;
}

}  // namespace walpost::relay
