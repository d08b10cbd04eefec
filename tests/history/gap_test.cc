#include "history/gap.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/status.h"
#include "history/deletions.h"

namespace walpost::history {
namespace {

using receipts::Event;
using receipts::Fate;
using testing::HasSubstr;
using enum GapVerdict;

constexpr absl::Time kLastDelivery = absl::FromUnixSeconds(1'700'000'000);

TEST(GapTest, OnlyAnEventThatNothingAccountsForIsSent) {
  const std::vector<std::pair<Event, GapVerdict>> cases = {
      {{.fate = Fate::kMissing}, kDue},
      {{.fate = Fate::kDelivered, .in_slot = true}, kNotOfGap},
      {{.fate = Fate::kParked}, kNotOfGap},
      {{.fate = Fate::kSkipped}, kNotOfGap},
      {{.fate = Fate::kInFlight}, kNotOfGap},
      {{.fate = Fate::kMissing, .marked = true}, kNotOfGap},
      {{.fate = Fate::kMissing, .superseded = true}, kNotOfGap},
      {{.fate = Fate::kUnproven, .marked = true, .in_slot = true}, kDue},
      {{.fate = Fate::kMissing, .maybe_edited = true}, kInDoubt},
      {{.created_us = outbox::Receipt::kUnknownTime, .fate = Fate::kUnproven}, kInDoubt},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [event, verdict] = cases[i];
    EXPECT_EQ(JudgeGapEvent(event, kLastDelivery, false), verdict) << i;
    // No doubt is left if the operator says so, or if nothing was ever delivered.
    const GapVerdict settled = verdict == kInDoubt ? kDue : verdict;
    EXPECT_EQ(JudgeGapEvent(event, kLastDelivery, true), settled) << i;
    EXPECT_EQ(JudgeGapEvent(event, std::nullopt, false), settled) << i;
  }
}

// A transaction may stay open for an hour, and a clock without a zone be 14 hours off either way.
TEST(GapTest, AnUnprovenRowGoesByItsAge) {
  const std::vector<std::tuple<int, bool, GapVerdict>> cases = {
      {1, false, kDue},  {0, false, kInDoubt},  {-60, false, kInDoubt}, {-61, false, kNotOfGap},
      {841, true, kDue}, {840, true, kInDoubt}, {-900, true, kInDoubt}, {-901, true, kNotOfGap},
  };
  for (const auto& [minutes, zoneless, verdict] : cases) {
    const Event event{.created_us = absl::ToUnixMicros(kLastDelivery + absl::Minutes(minutes)),
                      .fate = Fate::kUnproven,
                      .zoneless = zoneless};
    EXPECT_EQ(JudgeGapEvent(event, kLastDelivery, false), verdict) << minutes;
  }
}

TEST(GapTest, AnOutageIsNoReasonToGiveUpWhatTheSlotHolds) {
  EXPECT_TRUE(IsUndecodable(ContinuityError("its WAL is gone")));
  EXPECT_FALSE(IsUndecodable(Outage("the server is down")));
  EXPECT_FALSE(IsUndecodable(Failure("the query was cancelled")));
}

// At the checkpoint, 100 rows had ever been deleted, and the outbox was the table with OID 7.
class DeletionsTest : public testing::Test {
 protected:
  DeletionsTest() {
    Checkpoint& checkpoint = control_.checkpoint.emplace();
    checkpoint.set_position(500);
    checkpoint.set_deleted_rows(100);
    part_.set_oid(7);
    part_.set_filenode(70);
  }

  Deletions Judge(bool counted = true, bool retains_rows = true) const {
    return JudgeDeletions(gap_, server_, counted, retains_rows);
  }

  Gap gap_;
  relay::ControlState& control_ = gap_.stream.control;
  Roster::Relation& part_ = *control_.roster.emplace().add_outboxes()->add_relations();
  relay::ServerFacts server_{.relations = {{.oid = 7, .schema = "s", .name = "t", .filenode = 70}},
                             .deleted_rows = 100};
};

TEST_F(DeletionsTest, PruneExplainsOnlyWhatItDeletedSinceThisCheckpoint) {
  EXPECT_EQ(Judge().signs + Judge().blind_spot, "");
  server_.deleted_rows = 130;
  control_.pruned.set_rows(30);
  control_.pruned.set_deleted_rows(70);
  EXPECT_THAT(Judge().signs, HasSubstr("not by prune: 30."));
  control_.pruned.set_deleted_rows(100);
  EXPECT_EQ(Judge().signs, "");
  server_.deleted_rows = 131;
  EXPECT_THAT(Judge().signs, HasSubstr("not by prune: 1."));
}

TEST_F(DeletionsTest, ACountThatWasResetOrIsAnotherServersExplainsNothing) {
  server_.deleted_rows = 4;
  EXPECT_THAT(Judge().signs, HasSubstr(": 4."));
  server_.deleted_rows = 100;
  gap_.from_elsewhere = true;
  EXPECT_THAT(Judge().signs, HasSubstr(": 100."));
  EXPECT_NE(Judge().blind_spot, "");
}

TEST_F(DeletionsTest, WithoutStatisticsATableThatRetainsNothingIsASign) {
  EXPECT_EQ(Judge(/*counted=*/false).signs, "");
  EXPECT_NE(Judge(/*counted=*/false).blind_spot, "");
  EXPECT_THAT(Judge(/*counted=*/false, /*retains_rows=*/false).signs, HasSubstr("retain rows"));
  EXPECT_EQ(Judge(/*counted=*/true, /*retains_rows=*/false).signs, "");
}

TEST_F(DeletionsTest, ATruncationShowsAsAnotherFile) {
  server_.relations.push_back({.oid = 9, .schema = "s", .name = "new", .filenode = 9});
  EXPECT_EQ(Judge().signs, "");
  server_.relations[1].filenode = 90;
  EXPECT_THAT(Judge().signs, HasSubstr("\"s.new\" has been truncated"));
  server_.relations[0].filenode = 71;
  EXPECT_THAT(Judge().signs, HasSubstr("\"s.t\" has been truncated"));
}

TEST_F(DeletionsTest, APartThatIsGoneCountsUnlessItLeftBeforeTheGap) {
  server_.relations.clear();
  for (const auto& [left_by, counts] : {std::pair(0, true), {501, true}, {500, false}}) {
    part_.set_left_by(left_by);
    EXPECT_EQ(!Judge().signs.empty(), counts) << left_by;
  }
}

}  // namespace
}  // namespace walpost::history
