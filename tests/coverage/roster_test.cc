#include "coverage/roster.h"

#include <gmock/gmock.h>

#include "base/status.h"

namespace walpost::coverage {
namespace {

using testing::ElementsAre;
using testing::Pair;

// An outbox with one part, both checked.
class RosterTest : public testing::Test {
 protected:
  RosterTest() {
    server_.relations = {{1, "public", "outbox", 1, 0, 10}, {2, "public", "part", 1, 0, 20}};
    server_.slot.emplace();
    server_.wal_end = Lsn{100};
    roster_ = UpdateRoster(nullptr, server_, Roster::ADOPTED, 5, absl::UnixEpoch());
    MarkChecked(FindUnchecked(roster_, server_), roster_);
  }

  std::vector<std::pair<uint32_t, Roster::Duty>> Due(int64_t receipts_since_us = 5) {
    roster_ = UpdateRoster(&roster_, server_, Roster::ADOPTED, receipts_since_us, absl::Now());
    std::vector<std::pair<uint32_t, Roster::Duty>> due;
    for (const Unchecked& one : FindUnchecked(roster_, server_))
      due.emplace_back(one.relation->oid, one.duty);
    return due;
  }

  relay::ServerFacts server_;
  Roster roster_;
};

TEST_F(RosterTest, OnlyWhatChangedIsDue) {
  EXPECT_THAT(Due(), ElementsAre());
  server_.relations[1].stamp = 21;
  server_.relations.push_back({3, "public", "attached", 1, 0, 30});
  server_.relations.push_back({4, "public", "another_outbox", 4, 0, 40});
  EXPECT_THAT(Due(), ElementsAre(Pair(2, Roster::SEND_MISSING), Pair(3, Roster::SEND_ALL),
                                 Pair(4, Roster::ADOPTED)));
}

TEST_F(RosterTest, AfterASpellWithoutReceiptsRowsAreOnlyCounted) {
  server_.relations.push_back({3, "public", "made_meanwhile", 1, 0, 30});
  EXPECT_THAT(Due(6), ElementsAre(Pair(1, Roster::INHERITED), Pair(2, Roster::INHERITED),
                                  Pair(3, Roster::INHERITED)));
}

TEST_F(RosterTest, APartWithAnObstacleWaitsUntilThatIsMended) {
  server_.relations[1].stamp = 21;
  server_.relations[1].obstacle = relay::RelationFacts::Obstacle::kUnlogged;
  EXPECT_THAT(Due(), ElementsAre());
  EXPECT_THAT(OneLine(FindObstacle(server_)), testing::HasSubstr("SET LOGGED"));
  server_.relations[1].obstacle = relay::RelationFacts::Obstacle::kNone;
  EXPECT_THAT(Due(), ElementsAre(Pair(2, Roster::SEND_MISSING)));
}

TEST_F(RosterTest, APartThatLeftIsKeptWhileTheSlotMayHoldItsChanges) {
  server_.relations.pop_back();
  Due();
  EXPECT_EQ(roster_.outboxes(0).relations(1).left_by(), 100);
  server_.slot->restart = Lsn{101};
  Due();
  EXPECT_EQ(roster_.outboxes(0).relations_size(), 1);
}

}  // namespace
}  // namespace walpost::coverage
