#include <gtest/gtest.h>

#include "base/status.h"
#include "model/world.h"

namespace walpost::model {
namespace {

using absl::Milliseconds;
using absl::Seconds;
using relay::State;

// The models check loss and order all along.
struct CheckedWorld : World {
  using World::World;
  CheckedWorld(const CheckedWorld&) = delete;
  CheckedWorld& operator=(const CheckedWorld&) = delete;
  ~CheckedWorld() { EXPECT_EQ(audit.violation, ""); }

  Event& Insert(const std::string& key, Flaw flaw = Flaw::kNone) {
    database.Commit({{key, flaw}});
    return audit.events.back();
  }
  bool CatchesUp(absl::Duration limit = Seconds(10)) {
    return RunUntil([&] { return CaughtUp(); }, limit);
  }
  bool Reaches(const Process& relay, State state, absl::Duration limit = Seconds(10)) {
    return RunUntil([&] { return relay.progress().state == state; }, limit);
  }
  int ExitCodeOf(const Process& relay) {
    RunUntil([&] { return !relay.running(); }, Seconds(60));
    const std::optional<absl::Status>& outcome = relay.outcome();
    return outcome ? ExitCode(*outcome) : -1;
  }
};

TEST(Relay, AQuietOutboxRetainsNoWal) {
  CheckedWorld world;
  world.Start();
  for (int round = 0; round < 3; ++round) {
    world.database.Commit({});
    EXPECT_TRUE(world.CatchesUp(Seconds(2)));
  }
}

TEST(Relay, AStandbyTakesOverWithinTwoSeconds) {
  CheckedWorld world;
  Process& first = world.Start();
  const Process& second = world.Start();
  ASSERT_TRUE(world.Reaches(first, State::kStreaming) && world.Reaches(second, State::kStandby));
  first.Kill();
  EXPECT_TRUE(world.Reaches(second, State::kStreaming, Seconds(2)));
}

TEST(Relay, EndsAtItsTargetWithoutWaitingForOtherNews) {
  CheckedWorld world({.ends_by_itself = true});
  world.Insert("a");
  const Process& relay = world.Start();
  EXPECT_TRUE(world.RunUntil([&] { return !relay.running(); }, Milliseconds(500)));
  EXPECT_EQ(world.ExitCodeOf(relay), 0);
}

TEST(Relay, AStopThatKafkaOutlastsFailsAndLeavesTheSlot) {
  CheckedWorld world;
  Process& relay = world.Start();
  ASSERT_TRUE(world.Reaches(relay, State::kStreaming));
  world.broker.Stall(Seconds(40));
  world.Insert("a");
  world.RunFor(Seconds(1));
  relay.Stop();
  EXPECT_EQ(world.ExitCodeOf(relay), 1);
  EXPECT_LT(world.database.disk.slot, world.database.disk.wal_end);
}

TEST(Relay, OutlastsALongOutageAndAHalfOpenConnection) {
  CheckedWorld world({.buffer_bytes = 4096});
  world.database.sender_timeout = Seconds(5);
  const Process& relay = world.Start();
  ASSERT_TRUE(world.Reaches(relay, State::kStreaming));
  world.broker.Stall(absl::Hours(1));
  world.database.Commit(std::vector<Database::Insert>(500, {"a"}));
  world.RunFor(Seconds(50));
  EXPECT_EQ(relay.progress().reconnects, 0U) << "it must report while it does not read";
  EXPECT_TRUE(world.CatchesUp(absl::Hours(2)));

  world.database.CutStream(/*silently=*/true);
  world.Insert("a");
  EXPECT_TRUE(world.CatchesUp(Seconds(40)));
}

TEST(Relay, APauseOutlivesARestart) {
  CheckedWorld world;
  world.Pause(true);
  const Event& event = world.Insert("a");
  world.Start().Stop();
  ASSERT_TRUE(world.Reaches(world.Start(), State::kPaused));
  world.RunFor(absl::Minutes(5));
  EXPECT_TRUE(event.owed());
  world.Pause(false);
  EXPECT_TRUE(world.CatchesUp());
}

TEST(Relay, NarrowsARefusedBatchToItsCulpritAndHealsByItself) {
  CheckedWorld world;
  world.database.Commit({{"a"}, {"a"}, {"a", Flaw::kRefused}, {"a"}});
  const Process& relay = world.Start();
  ASSERT_TRUE(world.Reaches(relay, State::kHalted));
  EXPECT_EQ(relay.progress().halted_event, "2");
  EXPECT_FALSE(world.audit.events[1].owed());
  world.audit.events[2].flaw = Flaw::kNone;
  EXPECT_TRUE(world.CatchesUp());
}

TEST(Relay, GetsPastRefusedEventsThatFollowEachOtherClosely) {
  CheckedWorld world;
  for (const char* key : {"a", "b", "c"}) world.Skip(world.Insert(key, Flaw::kRefused));
  world.Insert("a");
  world.Start();
  EXPECT_TRUE(world.CatchesUp(Seconds(30)));
}

TEST(Relay, ARunThatEndsByItselfStopsAtABadEvent) {
  CheckedWorld world({.ends_by_itself = true});
  const Event& before = world.Insert("a");
  Event& bad = world.Insert("a", Flaw::kUnmappable);
  world.Insert("a");
  EXPECT_EQ(world.ExitCodeOf(world.Start()), 4);
  EXPECT_FALSE(before.owed());
  world.Skip(bad);
  EXPECT_EQ(world.ExitCodeOf(world.Start()), 0);
  EXPECT_TRUE(world.CaughtUp());
}

TEST(Relay, RemembersAGapAfterItsCauseIsUndone) {
  CheckedWorld world;
  const Process& relay = world.Start();
  ASSERT_TRUE(world.Reaches(relay, State::kStreaming));
  world.database.disk.published = false;
  EXPECT_EQ(world.ExitCodeOf(relay), 3);
  world.database.disk.published = true;
  EXPECT_EQ(world.ExitCodeOf(world.Start()), 3);
}

TEST(Quarantine, ABusyKeyGetsOut) {
  CheckedWorld world({.max_blocked_keys = 1});
  world.Start();
  Event& bad = world.Insert("a", Flaw::kRejected);
  const Event& other = world.Insert("b");
  const auto traffic = [&](int events) {
    for (int n = 0; n < events; ++n) {
      world.Insert("a");
      world.RunFor(Milliseconds(2));
    }
  };
  traffic(200);
  EXPECT_FALSE(other.owed());
  bad.flaw = Flaw::kNone;
  world.Retry(bad);
  traffic(1500);
  EXPECT_TRUE(world.database.disk.parked.empty());
}

TEST(Quarantine, AFailoverIsAGapOnlyIfItLosesAParking) {
  for (const bool caught_up : {true, false}) {
    CheckedWorld world({.max_blocked_keys = 1});
    world.Insert("a", Flaw::kRejected);
    world.database.TakeCopy();
    const Process& relay = world.Start();
    world.RunFor(Seconds(3));
    EXPECT_EQ(relay.progress().quarantined, 1U);
    world.database.Promote(caught_up);
    EXPECT_EQ(world.ExitCodeOf(relay), caught_up ? -1 : 3);
  }
}

TEST(Quarantine, MustBeEmptyBeforeExactlyOnce) {
  CheckedWorld world({.max_blocked_keys = 1, .ends_by_itself = true});
  Event& bad = world.Insert("a", Flaw::kRejected);
  EXPECT_EQ(world.ExitCodeOf(world.Start()), 0);
  const relay::Options exactly_once = {.exactly_once = true, .ends_by_itself = true};
  EXPECT_EQ(world.ExitCodeOf(world.Start(exactly_once)), 2);
  world.Drop(bad);
  EXPECT_EQ(world.ExitCodeOf(world.Start(exactly_once)), 0);
}

}  // namespace
}  // namespace walpost::model
