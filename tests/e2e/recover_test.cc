#include "e2e/history_fixture.h"
#include "support/network.h"

namespace walpost::test {
namespace {

class RecoverTest : public HistoryFixture {
 protected:
  void ExpectBroken() { ExpectError({"run", "--until-caught-up"}, 3, "recover"); }

  // Streaming carries on, and Kafka has each event once and in order.
  void ExpectWhole(int events_so_far) {
    InsertEvents(1);
    CatchUp();
    EXPECT_EQ(NumbersIn(Topic()), OneTo(events_so_far + 1));
  }

  void InsertAt(SqlSession& session, int number) {
    session.Sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) "
        "VALUES ($1, 'key-0', 'Happened', jsonb_build_object('n', $2::int))",
        {Unique("order"), std::to_string(number)});
  }
};

TEST_F(RecoverTest, MendsALostSlotAndAChangedPublication) {
  Init();
  Expect({"recover"}, 0, {{"problem", ""}});
  int events = 0;
  for (const auto& [breaking, after] :
       Settings{{"SELECT pg_drop_replication_slot('" + name() + "')", "SELECT"},
                {"DROP PUBLICATION walpost", "SELECT"},
                {"ALTER PUBLICATION walpost DROP TABLE outbox",
                 "ALTER PUBLICATION walpost ADD TABLE outbox"}}) {
    SCOPED_TRACE(breaking);
    AwaitIdleSlot();
    InsertEvents(2);
    db().Sql(breaking);
    InsertEvents(3);
    db().Sql(after);
    Expect({"recover", "--dry-run"}, 0, {{"sent", "5"}});
    Expect({"recover"}, 0, {{"sent", "5"}, {"unrecoverable", ""}});
    ExpectWhole(events += 5);
    ++events;
  }
}

TEST_F(RecoverTest, KeepsASlotThatWasOnlyAdvanced) {
  Init();
  InsertEvents(3);
  CatchUp();
  InsertEvents(3);
  MoveSlotBehindItsBack();
  // The slot is the only place where this event is.
  InsertEvents(1);
  db().Sql("DELETE FROM outbox WHERE payload ->> 'n' IN ('1', '7')");
  ExpectBroken();
  ExpectError({"replay", "--all"}, 3, "recover");
  Expect({"recover", "--force"}, 0, {{"sent", "3"}});
  ExpectWhole(7);
}

TEST_F(RecoverTest, AnInterruptedRunStillExitsThree) {
  Init();
  InsertEvents(5);
  CatchUp();
  db().Sql("DROP PUBLICATION walpost");
  InsertEvents(300);
  KillWhileSending({"recover"});
  ExpectBroken();
  Expect({"recover"}, 0);
  ExpectWhole(305);
}

TEST_F(RecoverTest, NeedsForceWhereRowsAreGone) {
  Init();
  InsertEvents(5);
  CatchUp();
  DropSlotBehindItsBack();
  InsertEvents(3);
  SqlSession(url()).Sql("DELETE FROM outbox WHERE payload ->> 'n' = '8'");
  ASSERT_TRUE(WaitFor(
      [&] { return db().Holds("SELECT pg_stat_get_tuples_deleted('outbox'::regclass) = 1"); }));
  ExpectError({"recover", "--yes"}, 1, "Rows deleted since");
  db().Sql("TRUNCATE outbox");
  ExpectError({"recover"}, 1, "--force");
  ExpectBroken();
  Expect({"recover", "--force"}, 0, {{"sent", "0"}});
  CatchUp();
}

TEST_F(RecoverTest, MendsAnInvalidatedSlotAndAPromotion) {
  PostgresServer primary({.settings = {{"max_slot_wal_keep_size", "16MB"}}});
  Use(primary);
  Init();
  InsertEvents(2);
  CatchUp();
  AwaitIdleSlot();
  for (int i = 0; i < 4; ++i) {
    InsertEvents(1);
    db().Sql("SELECT pg_switch_wal()");
  }
  db().Sql("CHECKPOINT");
  ExpectBroken();
  Expect({"recover"}, 0, {{"sent", "4"}});
  ExpectWhole(6);

  InsertEvents(2);
  const std::unique_ptr<PostgresServer> standby = primary.NewStandby();
  standby->Promote();
  primary.Stop();
  walpost().flags[1] = standby->Url(name());
  SqlSession promoted = standby->Connect(name());
  InsertAt(promoted, 10);
  ExpectBroken();
  Expect({"recover"}, 0, {{"sent", "3"}});
  InsertAt(promoted, 11);
  CatchUp();
  EXPECT_EQ(NumbersIn(Topic()), OneTo(11));
}

TEST_F(RecoverTest, FollowsAMajorUpgrade) {
  // Both from one source: pg_upgrade may reject a minor release that is later than its own.
  PostgresServer old_server({.conda_version = 17});
  Use(old_server);
  Init();
  InsertEvents(3);
  CatchUp();
  // From 17 on, pg_upgrade refuses a slot that is not drained.
  DropSlotBehindItsBack();
  InsertEvents(2);
  PostgresServer new_server({.conda_version = 18});
  old_server.Stop();
  new_server.Stop();
  OutputOf(ServerCommand({"postgres_upgrade", old_server.bin_directory(),
                          old_server.data_directory(), new_server.bin_directory(),
                          new_server.data_directory(), std::to_string(FreePort())}));
  new_server.Start();
  walpost().flags[1] = new_server.Url(name());
  SqlSession upgraded = new_server.Connect(name());
  InsertAt(upgraded, 6);

  ExpectBroken();
  ExpectError({"recover"}, 3, "--new-cluster");
  Expect({"recover", "--new-cluster"}, 0, {{"sent", "3"}});
  InsertAt(upgraded, 7);
  CatchUp();
  EXPECT_EQ(NumbersIn(Topic()), OneTo(7));
}

TEST_F(RecoverTest, LeavesALiveRelaysCheckpointAlone) {
  Init();
  Process& relay = walpost().Start();
  InsertEvents(1);
  kafka().Await(Topic(), 1);
  PostgresServer other;
  const std::string other_url = other.CreateDatabase(name());
  SqlSession(other_url).Sql(ReadFile(SourcePath("sql/outbox.sql")));

  Process& recover =
      walpost().Start({"recover", "--new-cluster", "--force", "--postgres", other_url});
  ASSERT_TRUE(WaitFor([&] {
    InsertEvents(1);
    return !recover.Running();
  }));
  const Outcome outcome = recover.Wait();
  EXPECT_EQ(outcome.exit_code, 1) << outcome;
  EXPECT_NE(outcome.err.find("a live relay"), std::string::npos) << outcome;
  EXPECT_EQ(relay.Terminate().exit_code, 0);
  CatchUp();
}

}  // namespace
}  // namespace walpost::test
