#include <gtest/gtest.h>

#include "relay/idle_pace.h"
#include "relay/transaction_window.h"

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

TEST(TransactionWindowTest, GrowsOnlyWhileItLimitsQuickCommitsAndShrinksAfterSlowOnes) {
  TransactionWindow window(5 << 20);
  window.NoteCommit(absl::Milliseconds(5));
  EXPECT_EQ(window.bytes(), 2 << 20);
  for (const size_t expected : {4 << 20, 5 << 20}) {
    window.NoteFull();
    window.NoteCommit(absl::Milliseconds(5));
    EXPECT_EQ(window.bytes(), expected);
  }
  window.NoteAbort(absl::Seconds(1));
  EXPECT_EQ(window.bytes(), 5 << 20);
  window.NoteCommit(absl::Seconds(20));
  EXPECT_EQ(window.bytes(), 5 << 18);
  for (int i = 0; i < 20; ++i) window.NoteAbort(absl::Seconds(60));
  EXPECT_EQ(window.bytes(), 16 << 10);
}

}  // namespace
}  // namespace walpost::relay
