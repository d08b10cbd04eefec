#include "postgres/wal/lineage.h"

#include <gtest/gtest.h>

namespace walpost::postgres {
namespace {

using Tie = Lineage::Tie;

std::string Judge(const Lineage& lineage) {
  const Ownership ownership = JudgeOwnership(lineage);
  if (ownership.undecided) return "undecided";
  return ownership.outbox ? ownership.outbox->name : "other";
}

OutboxName Outbox() { return {"public", "outbox"}; }

TEST(Lineage, ColumnsAloneNeverMakeAnEvent) {
  EXPECT_EQ(Judge({.tie = Tie::kNeverChanged, .may_be_part = true}), "other");
  EXPECT_EQ(Judge({.tie = Tie::kDropped, .may_be_part = true}), "undecided");
  EXPECT_EQ(Judge({.tie = Tie::kChangedSince, .may_be_part = true}), "undecided");
  EXPECT_EQ(Judge({.tie = Tie::kDropped}), "other");
}

TEST(Lineage, ARecordedPartIsTheOutboxsUntilItLeaves) {
  EXPECT_EQ(Judge({.recorded = Outbox(), .tie = Tie::kDropped}), "outbox");
  EXPECT_EQ(Judge({.recorded = Outbox(), .tie = Tie::kChangedSince}), "outbox");
  EXPECT_EQ(Judge({.recorded = Outbox(), .tie = Tie::kChangedBefore, .announced_before = true}),
            "other");
  EXPECT_EQ(Judge({.recorded = Outbox(), .tie = Tie::kChangedBefore}), "undecided");
}

TEST(Lineage, TodaysParentSaysNothingOfChangesFromBeforeItWasAttached) {
  EXPECT_EQ(Judge({.ancestor = Outbox()}), "outbox");
  EXPECT_EQ(Judge({.ancestor = Outbox(), .may_have_joined_since = true}), "undecided");
}

TEST(Lineage, ARenamedOutboxIsFollowedUnlessAnotherTookItsName) {
  EXPECT_EQ(Judge({.itself = Outbox()}), "outbox");
  EXPECT_EQ(Judge({.itself = Outbox(), .name_had_other_holder = true}), "other");
  EXPECT_EQ(Judge({.named = Outbox(), .name_had_other_holder = true}), "outbox");
}

}  // namespace
}  // namespace walpost::postgres
