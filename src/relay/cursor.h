#pragma once

#include "relay/source.h"

namespace walpost::relay {

// Where a reader of a Source stands. Whoever names events by position counts them with this.
class Cursor {
 public:
  void Advance(const Item& item) {
    if (item.kind == Item::Kind::kEvent || item.kind == Item::Kind::kOtherChange) {
      ++position_.ordinal;
    } else if (item.kind == Item::Kind::kBegin) {
      position_ = {item.lsn, 0};
      commit_time_ = item.commit_time;
      age_ = item.age;
      in_transaction_ = true;
    } else if (item.kind == Item::Kind::kCommit) {
      in_transaction_ = false;
    } else if (item.kind == Item::Kind::kKeepalive && !in_transaction_) {
      age_ = absl::ZeroDuration();
    }
  }

  // These tell of the last change and its transaction.
  Position position() const { return position_; }
  absl::Time commit_time() const { return commit_time_; }
  bool in_transaction() const { return in_transaction_; }
  // How far the reader is behind the commits.
  absl::Duration age() const { return age_; }

 private:
  Position position_;
  absl::Time commit_time_;
  absl::Duration age_;
  bool in_transaction_ = false;
};

}  // namespace walpost::relay
