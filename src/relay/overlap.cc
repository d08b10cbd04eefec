#include "relay/overlap.h"

#include <algorithm>
#include <limits>

#include "relay/continuity.h"

namespace walpost::relay {
namespace {

// A commit takes its time just before its place in the WAL, so the two orders differ a little.
constexpr absl::Duration kCommitTimeDisorder = absl::Seconds(1);

}  // namespace

Position EndOfDelivered(const LastDelivered& last, bool streams_messages) {
  const Lsn commit_lsn{last.commit_lsn()};
  if (!last.has_changes()) return {commit_lsn, std::numeric_limits<uint64_t>::max()};
  // A count made by another rule could skip too much; sending the transaction again cannot.
  return {commit_lsn, last.counts_messages() == streams_messages ? last.changes() : 0};
}

Overlap::Overlap(Lsn slot, const LastDelivered& last, bool streams_messages)
    : end_(EndOfDelivered(last, streams_messages)),
      commit_time_us_(last.commit_time_us()),
      border_(commit_time_us_ == 0 || (last.has_changes() && last.changes() == 0)),
      passed_(end_.commit_lsn < slot || !end_.commit_lsn) {}

absl::Status Overlap::CheckWalEnd(Lsn flushed) const {
  return passed_ || border_ || end_.commit_lsn < flushed ? absl::OkStatus() : Replaced();
}

absl::Status Overlap::Begin(Lsn commit_lsn, std::optional<absl::Time> commit_time) {
  // No transaction proves the history up to a border. But one that is newer than all that was
  // delivered was written after a restore, and Kafka does not have it.
  if (!passed_ && border_ && commit_time_us_ != 0 &&
      commit_time > absl::FromUnixMicros(commit_time_us_) + kCommitTimeDisorder) {
    end_ = std::min(end_, Position{commit_lsn, 0});
  }
  if (passed_ || commit_lsn < end_.commit_lsn) return absl::OkStatus();
  return Pass(commit_lsn == end_.commit_lsn &&
              (!commit_time || absl::ToUnixMicros(*commit_time) == commit_time_us_));
}

absl::Status Overlap::Idle(Lsn wal_end) {
  return passed_ || wal_end <= end_.commit_lsn ? absl::OkStatus() : Pass(false);
}

absl::Status Overlap::Pass(bool met) {
  if (!met && !border_) return Replaced();
  passed_ = true;
  return absl::OkStatus();
}

absl::Status Overlap::Replaced() const {
  LastDelivered last;
  last.set_commit_lsn(end_.commit_lsn.value);
  last.set_commit_time_us(commit_time_us_);
  return HistoryReplaced(last);
}

}  // namespace walpost::relay
