// Ordinary trouble, which the relay outlasts without losing an event or raising an alarm.

#include "e2e/relay_fixture.h"
#include "support/kafka_cluster.h"

namespace walpost::test {
namespace {

using OutageTest = RunningRelayTest;

TEST_F(OutageTest, FrozenBrokerHoldsTheSlotButNotMemoryOrTheConnection) {
  // WALPOST_TEST_ROWS=2000000 is the long version.
  const int rows = std::stoi(Environment("WALPOST_TEST_ROWS", "250000"));
  PostgresServer server({.settings = {{"wal_sender_timeout", "5s"}}});
  KafkaCluster cluster;
  Use(server);
  Use(cluster);
  Init();
  Process& relay = StartUntil("streaming");
  InsertEvents(1, 100);
  db().Sql("BEGIN");
  InsertEvents(rows, 100);
  kafka().Await(Topic(), 1);
  const std::string walsender = Slot("active_pid");
  cluster.broker().Freeze();
  const std::string frozen_at = db().Value("COMMIT; SELECT clock_timestamp()");
  const std::string committed = WalEnd();
  ASSERT_TRUE(WaitFor([&] {
    return db().Holds("SELECT max(reply_time) > $1::timestamptz + '7s' FROM pg_stat_replication",
                      {frozen_at});
  }));
  EXPECT_FALSE(SlotReached(committed));
  EXPECT_EQ(Slot("active_pid"), walsender);
  cluster.broker().Thaw();
  ASSERT_TRUE(WaitFor([&] { return SlotReached(committed); }, 300s));
  // A sanitizer multiplies memory; scripts/sanitize sets this for each of them.
  if (Environment("ASAN_OPTIONS").empty()) {
    EXPECT_LT(relay.PeakRssBytes(), 100 << 20);
  }
  RecordProperty("peak_rss_bytes", std::to_string(relay.PeakRssBytes()));
  ExpectEachOnce(rows + 1);
}

TEST_F(OutageTest, NeverHoldsUpAShutdownAndOutlastsRestartsOfBothServers) {
  // Without a timeout, a relay that holds the server up would do so for ever.
  PostgresServer server({.settings = {{"wal_sender_timeout", "0"}}});
  KafkaCluster cluster;
  Use(server);
  Use(cluster);
  Init();
  Process& relay = StartUntil("streaming", {"run", "--set", "delivery.buffer=64KiB"});
  int written = 0;
  // Nothing owed, then one event that Kafka has not acknowledged, then more than the buffer holds.
  for (const int unacknowledged : {0, 1, 50'000}) {
    InsertEvents(10, 7);
    AwaitSlot(WalEnd());
    cluster.broker().Freeze();
    InsertEvents(unacknowledged, 7);
    server.Stop();
    server.Start();
    cluster.broker().Thaw();
    written += 10 + unacknowledged;
  }
  AwaitSlot(WalEnd());
  cluster.Restart();
  InsertEvents(10, 7);
  AwaitSlot(WalEnd());
  EXPECT_EQ(relay.Terminate().exit_code, 0);
  ExpectAllInOrder(written + 10);

  Process& late = StartUntil("streaming", {"run", "--set", "delivery.shutdown_timeout=1s"});
  InsertEvents(1);
  AwaitSlot(WalEnd());
  cluster.broker().Freeze();
  InsertEvents(1);
  const std::string end = WalEnd();
  ASSERT_TRUE(WaitFor(
      [&] { return db().Holds("SELECT max(write_lsn) >= $1 FROM pg_stat_replication", {end}); }));
  EXPECT_EQ(late.Terminate().exit_code, 1);
  EXPECT_FALSE(SlotReached(end));
}

TEST_F(OutageTest, SlotThatMovesBackInACrashRepeatsNothing) {
  PostgresServer server;
  Use(server);
  Init();
  InsertEvents(50, 7);
  InsertEvents(50, 7);
  const std::string end = WalEnd();
  CatchUp();
  server.Crash();
  server.Start();
  ASSERT_FALSE(SlotReached(end));
  InsertEvents(1, 7);
  CatchUp();
  ExpectEachOnce(101);
}

TEST_F(OutageTest, StandbyTakesOverAndAFrozenRelayWakesHarmlessly) {
  Init();
  Process& first = StartUntil("streaming");
  Process& second = StartUntil("standby");
  InsertEvents(2000, 7);
  first.Freeze();
  InsertEvents(2000, 7);
  Slot("pg_terminate_backend(active_pid)");
  AwaitLog(second, "streaming");
  InsertEvents(2000, 7);
  AwaitSlot(WalEnd());
  first.Thaw();
  AwaitLog(first, "standby");
  CatchUp();
  // Had the frozen one set the checkpoint back, the slot would now seem to be ahead of it.
  EXPECT_EQ(second.Terminate().exit_code, 0);
  InsertEvents(1, 7);
  AwaitSlot(WalEnd());
  EXPECT_EQ(first.Terminate().exit_code, 0);
  ExpectAllInOrder(6001);
}

}  // namespace
}  // namespace walpost::test
