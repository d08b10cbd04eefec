#include "relay/idle_pace.h"

#include <gtest/gtest.h>

namespace walpost::relay {
namespace {

constexpr uint64_t kSegment = 16 << 20;
constexpr absl::Duration kNever = absl::InfiniteDuration();

TEST(IdlePaceTest, FollowsEveryByteWhereCheckpointsCostNoWal) {
  IdlePace pace(Lsn{8}, false);
  pace.Advance(Lsn{16});
  EXPECT_EQ(pace.interval(), absl::Seconds(1));
}

TEST(IdlePaceTest, IgnoresItsOwnWalAndTheSegmentsThatEndBecauseOfIt) {
  IdlePace pace(Lsn{8}, true);
  for (const uint64_t position : {uint64_t{9000}, kSegment, kSegment + 200, 2 * kSegment})
    pace.Advance(Lsn{position});
  EXPECT_EQ(pace.interval(), kNever);
  // Another writer keeps segments turning, and the slot must not retain them all.
  for (const uint64_t position : {3 * kSegment, 4 * kSegment}) pace.Advance(Lsn{position});
  EXPECT_EQ(pace.interval(), absl::Seconds(1));
  pace.NoteCheckpoint(absl::Hours(1));
  EXPECT_EQ(pace.interval(), kNever);
}

TEST(IdlePaceTest, FollowsMuchWalWithTwoMoreCheckpoints) {
  IdlePace pace(Lsn{8}, true);
  pace.Advance(Lsn{(5 * kSegment) + 8});
  pace.NoteCheckpoint(absl::Hours(1));
  for (int i = 0; i < 2; ++i) {
    ASSERT_EQ(pace.interval(), absl::Seconds(20));
    pace.NoteCheckpoint(pace.interval());
  }
  EXPECT_EQ(pace.interval(), kNever);
}

}  // namespace
}  // namespace walpost::relay
