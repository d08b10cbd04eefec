#include "relay/idle_pace.h"

namespace walpost::relay {
namespace {

constexpr absl::Duration kInterval = absl::Seconds(1);
// Far above what the checkpoints of many relays, and the server's housekeeping after them, write.
constexpr uint64_t kWorthwhileBytes = 256 << 10;
// Every segment size is a multiple of this.
constexpr uint64_t kSmallestSegment = 1 << 20;
// The server frees WAL only once the slot has passed a later snapshot record, which it writes
// within 15 s.
constexpr uint64_t kWorthFreeingBytes = 16 << 20;
constexpr absl::Duration kFollowUpInterval = absl::Seconds(20);
constexpr int kFollowUps = 2;

}  // namespace

void IdlePace::Advance(Lsn position) {
  if (position <= seen_) return;
  // Under archive_timeout, one write ends a segment or two early. Only more show other writers.
  const bool padding = position.value % kSmallestSegment == 0;
  const uint64_t bytes = padding ? kWorthwhileBytes / 4 : BytesBetween(seen_, position);
  seen_ = position;
  unrecorded_bytes_ += bytes;
  retained_bytes_ += bytes;
}

void IdlePace::NoteCheckpoint(absl::Duration since_last) {
  const bool after_lull = since_last >= kFollowUpInterval && unrecorded_bytes_ < kWorthwhileBytes;
  unrecorded_bytes_ = 0;
  follow_ups_ = after_lull ? follow_ups_ + 1 : 0;
  if (follow_ups_ >= kFollowUps) retained_bytes_ = 0;
}

absl::Duration IdlePace::interval() const {
  if (!store_writes_wal_ || unrecorded_bytes_ >= kWorthwhileBytes) return kInterval;
  return retained_bytes_ >= kWorthFreeingBytes ? kFollowUpInterval : absl::InfiniteDuration();
}

}  // namespace walpost::relay
