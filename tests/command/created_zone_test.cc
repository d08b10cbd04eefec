#include "command/created_zone.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

constexpr absl::Time kNow = absl::FromUnixSeconds(1'800'000'000);

// The column's newest value reads `offset` away from the present in UTC.
ZoneEvidence Newest(absl::Duration offset, bool server_in_tokyo) {
  ZoneEvidence evidence{.newest = kNow + offset, .now = kNow};
  evidence.candidates.push_back({"UTC", evidence.newest, true});
  if (server_in_tokyo) evidence.candidates.push_back({"Tokyo", evidence.newest - absl::Hours(9)});
  return evidence;
}

TEST(CreatedZone, AFreshRowShowsIt) {
  EXPECT_EQ(JudgeZone(Newest(absl::Seconds(-5), true)), "UTC");
  EXPECT_EQ(JudgeZone(Newest(absl::Hours(9), true)), "Tokyo");
}

TEST(CreatedZone, SoDoesAnOldRowBesideItsCommit) {
  ZoneEvidence evidence = Newest(absl::Hours(9 - 72), true);
  EXPECT_EQ(JudgeZone(evidence), std::nullopt);
  evidence.last_commit = kNow - absl::Hours(72);
  EXPECT_EQ(JudgeZone(evidence), "Tokyo");
}

TEST(CreatedZone, OneThatTheServerDoesNotKnowIsAskedFor) {
  EXPECT_EQ(JudgeZone(Newest(absl::Hours(-8), false)), std::nullopt);
  EXPECT_EQ(JudgeZone(Newest(absl::Minutes(127), false)), std::nullopt);
  EXPECT_EQ(JudgeZone(Newest(absl::Hours(-72), false)), "UTC");
}

}  // namespace
}  // namespace walpost
