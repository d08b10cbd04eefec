#include "relay/overlap.h"

#include <limits>

#include "relay/continuity.h"

namespace walpost::relay {
namespace {

uint64_t DeliveredChanges(const LastDelivered& last, bool streams_messages) {
  if (!last.has_changes()) return std::numeric_limits<uint64_t>::max();
  // A count made by another rule could skip too much; sending the transaction again cannot.
  return last.counts_messages() == streams_messages ? last.changes() : 0;
}

}  // namespace

Overlap::Overlap(Lsn slot, const LastDelivered& last, bool streams_messages)
    : end_{Lsn{last.commit_lsn()}, DeliveredChanges(last, streams_messages)},
      commit_time_us_(last.commit_time_us()),
      passed_(end_.commit_lsn < slot || !end_.commit_lsn) {}

absl::Status Overlap::CheckWalEnd(Lsn flushed) const {
  return passed_ || commit_time_us_ == 0 || end_.commit_lsn < flushed ? absl::OkStatus()
                                                                      : Replaced();
}

absl::Status Overlap::Begin(Lsn commit_lsn, std::optional<absl::Time> commit_time) {
  if (passed_ || commit_lsn < end_.commit_lsn) return absl::OkStatus();
  return Pass(commit_lsn == end_.commit_lsn &&
              (!commit_time || absl::ToUnixMicros(*commit_time) == commit_time_us_));
}

absl::Status Overlap::Idle(Lsn wal_end) {
  return passed_ || wal_end <= end_.commit_lsn ? absl::OkStatus() : Pass(false);
}

absl::Status Overlap::Pass(bool met) {
  if (!met && commit_time_us_ != 0) return Replaced();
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
