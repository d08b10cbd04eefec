// Breaks in continuity end in exit 3, and a synced failover does not.

#include "absl/strings/str_format.h"
#include "e2e/relay_fixture.h"

namespace walpost::test {
namespace {

class ContinuityTest : public RunningRelayTest {
 protected:
  void DeliverSome() {
    Init();
    InsertEvents(10, 3);
    CatchUp();
    AwaitIdleSlot();
  }
  // No command may paper over it.
  void ExpectGap(const std::string& cause) {
    ExpectError({"run"}, 3, cause);
    ExpectError({"run", "--init"}, 3, cause);
    ExpectError({"init", "--existing", "skip"}, 3, cause);
  }
  void UseBothHosts(const PostgresServer& one, const PostgresServer& other) {
    walpost().flags[1] = absl::StrFormat("postgresql://postgres@127.0.0.1:%d,127.0.0.1:%d/%s",
                                         one.port(), other.port(), name());
  }
  void AwaitReplay(const PostgresServer& standby) {
    const std::string end = WalEnd();
    ASSERT_TRUE(WaitFor(
        [&] { return standby.Connect().Holds("SELECT pg_last_wal_replay_lsn() >= $1", {end}); }));
  }
};

TEST_F(ContinuityTest, SlotAdvancedDroppedOrMadeAgain) {
  DeliverSome();
  InsertEvents(1);
  db().Sql("SELECT pg_replication_slot_advance($1, pg_current_wal_lsn())", {name()});
  ExpectGap("is ahead of the checkpoint");
  AwaitIdleSlot();
  db().Sql("SELECT pg_drop_replication_slot($1)", {name()});
  ExpectGap("is gone");
  db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {name()});
  ExpectError({"run"}, 3, "is ahead of the checkpoint");
}

TEST_F(ContinuityTest, TableThatLeftAndRejoinedWhileTheRelayWasDown) {
  DeliverSome();
  db().Sql("ALTER PUBLICATION walpost DROP TABLE outbox");
  InsertEvents(1);
  db().Sql("ALTER PUBLICATION walpost ADD TABLE outbox");
  ExpectGap("left and rejoined");
}

TEST_F(ContinuityTest, GapSeenWhileRunningOutlivesItsCause) {
  Init();
  Process& relay = StartUntil("streaming");
  db().Sql("ALTER PUBLICATION walpost SET (publish = 'delete')");
  InsertEvents(1);
  EXPECT_EQ(relay.Wait().exit_code, 3);
  db().Sql("ALTER PUBLICATION walpost SET (publish = 'insert')");
  ExpectGap("no longer publishes inserts");
}

TEST_F(ContinuityTest, PublicationDroppedWhileRunning) {
  Init();
  Process& relay = StartUntil("streaming");
  db().Sql("DROP PUBLICATION walpost");
  InsertEvents(1);
  const Outcome outcome = relay.Wait();
  EXPECT_EQ(outcome.exit_code, 3) << outcome;
  ExpectGap("publication");
}

TEST_F(ContinuityTest, SlotOlderThanItsPublication) {
  db().Sql(
      "CREATE TABLE outbox (id uuid, aggregatetype text, aggregateid text, type text, payload "
      "jsonb)");
  db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {name()});
  InsertEvents(1);
  ExpectError({"init"}, 2, "younger");
  db().Sql("CREATE PUBLICATION walpost FOR TABLE outbox");
  ExpectError({"run", "--until-caught-up"}, 3, "the publication did not exist");
}

TEST_F(ContinuityTest, TwoStreamsUnderOneName) {
  DeliverSome();
  db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {Unique("second")});
  ExpectError({"run", "--slot", Unique("second")}, 3, "share one name");
  CatchUp();
}

TEST_F(ContinuityTest, InvalidatedSlot) {
  PostgresServer server({.settings = {{"max_slot_wal_keep_size", "1MB"}}});
  Use(server);
  DeliverSome();
  ASSERT_TRUE(WaitFor([&] {
    InsertEvents(1);
    db().Sql("SELECT pg_switch_wal()");
    db().Sql("CHECKPOINT");
    return Slot("wal_status") == "lost";
  }));
  ExpectGap("was invalidated");
}

// The copy has the same system id and timeline, so only the missing transaction gives it away.
TEST_F(ContinuityTest, RestoredDataDirectory) {
  PostgresServer server;
  Use(server);
  DeliverSome();
  const std::string data = server.data_directory();
  server.Stop();
  OutputOf({"cp", "-a", data, data + ".copy"});
  server.Start();
  InsertEvents(10, 3);
  CatchUp();
  server.Stop();
  OutputOf({"rm", "-r", data});
  OutputOf({"mv", data + ".copy", data});
  server.Start();
  // New commits carry the WAL past the checkpoint, and must not be taken for delivered ones.
  for (int i = 0; i < 5; ++i) InsertEvents(1000, 3);
  const std::string end = WalEnd();
  ExpectGap("history was replaced");
  EXPECT_FALSE(SlotReached(end));
}

TEST_F(ContinuityTest, PromotionWithoutASyncedSlot) {
  PostgresServer primary({.min_version = 17});
  Use(primary);
  DeliverSome();
  const std::unique_ptr<PostgresServer> standby = primary.NewStandby();
  UseBothHosts(*standby, primary);
  Process& relay = StartUntil("streaming");
  primary.Crash();
  standby->Promote();
  const Outcome outcome = relay.Wait();
  EXPECT_EQ(outcome.exit_code, 3) << outcome;
  EXPECT_TRUE(absl::StrContains(outcome.err, "is gone")) << outcome;
}

TEST_F(ContinuityTest, PromotionWithASyncedSlotCarriesOn) {
  PostgresServer primary({.min_version = 17});
  Use(primary);
  DeliverSome();
  EXPECT_EQ(Slot("failover"), "t");
  const std::unique_ptr<PostgresServer> standby = primary.NewStandby(
      {{"hot_standby_feedback", "on"},
       {"primary_conninfo",
        absl::StrFormat("host=127.0.0.1 port=%d user=postgres dbname=postgres", primary.port())}},
      "standby");
  UseBothHosts(primary, *standby);
  Process& relay = StartUntil("streaming");
  // The copy lasts only once the primary's slot has caught up with what the standby still has.
  SqlSession syncing = standby->Connect();
  ASSERT_TRUE(WaitFor([&] {
    db().Sql("SELECT pg_current_xact_id()");
    db().Sql("SELECT pg_log_standby_snapshot()");
    AwaitReplay(*standby);
    try {
      syncing.Sql("SELECT pg_sync_replication_slots()");
    } catch (const std::runtime_error&) {
      return false;  // The slot had moved past what the standby has.
    }
    return syncing.Holds(
        "SELECT count(*) = 1 FROM pg_replication_slots WHERE synced AND NOT temporary");
  }));
  // Delivered, but the copy does not know it.
  InsertEvents(10, 3);
  AwaitSlot(WalEnd());
  AwaitReplay(*standby);
  primary.Crash();
  standby->Promote();
  SqlSession promoted = standby->Connect(name());
  promoted.Sql("INSERT INTO outbox VALUES (DEFAULT, $1, 'key-0', 'T', '{\"n\": 21}')",
               {Unique("order")});
  kafka().Await(Topic(), 21);
  EXPECT_EQ(relay.Terminate().exit_code, 0);
  CatchUp();
  ExpectEachOnce(21);
}

}  // namespace
}  // namespace walpost::test
