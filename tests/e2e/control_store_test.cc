// The control store in PostgreSQL, as users meet it.
#include <thread>

#include "e2e/relay_fixture.h"

namespace walpost::test {
namespace {

class PostgresStoreTest : public RunningRelayTest {
 protected:
  void Init(Args flags = {}) {
    flags.insert(flags.begin(), {"init", "--create-table", "--set", "control.store=postgres"});
    walpost().Must(flags);
  }
  int64_t Writes() { return db().Number("SELECT sum(revision) FROM walpost_control"); }
};

TEST_F(PostgresStoreTest, ServesEveryCommandWithNoTopicOfItsOwn) {
  db().Sql("CREATE PUBLICATION walpost FOR ALL TABLES");
  Init();
  Process& relay = StartUntil("streaming");
  InsertEvents(5, 2);
  walpost().Must({"drain"});
  walpost().Must({"pause"});
  InsertEvents(2, 2);
  EXPECT_EQ(walpost().Call({"drain", "--timeout", "200ms"}).exit_code, 1);
  relay.Kill();
  StartUntil("paused");
  walpost().Must({"resume"});
  walpost().Must({"drain"});
  for (const Args& args :
       {Args{"status"}, Args{"doctor"}, Args{"verify"}, Args{"verify", "--receipts"},
        Args{"prune", "--older-than", "0s", "--yes"}}) {
    walpost().Must(args);
  }
  EXPECT_EQ(db().Number("SELECT count(*) FROM outbox"), 0);
  ExpectEachOnce(7);
  for (const std::string& topic : kafka().Topics())
    EXPECT_TRUE(topic == Topic() || !absl::StrContains(topic, name())) << topic;
}

TEST_F(PostgresStoreTest, NoticesASlotThatWasMovedEvenALittle) {
  Init();
  Process& relay = StartUntil("streaming");
  InsertEvents(1);
  walpost().Must({"drain"});
  relay.Kill();
  AwaitIdleSlot();
  InsertEvents(1);
  db().Sql("SELECT pg_replication_slot_advance($1, pg_current_wal_lsn())", {name()});
  ExpectError({"run"}, 3, "ahead of the checkpoint");
  walpost().Must({"recover", "--yes"});
  CatchUp();
  ExpectEachOnce(2);
}

TEST_F(PostgresStoreTest, LeavesAQuietServerQuietYetFollowsOtherTables) {
  PostgresServer server(
      {.settings = {
           {"archive_mode", "on"}, {"archive_command", "true"}, {"archive_timeout", "1s"}}});
  Use(server);
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")) + ReadFile(SourcePath("sql/sent_marker.sql")));
  Init({"--set", "delivery.on_undeliverable=quarantine"});
  StartUntil("streaming");
  // A second relay on the server, and a row that the marker keeps looking at.
  walpost().Start({"run", "--init", "--slot", Unique("second"), "--set", "name=second"});
  ASSERT_TRUE(
      WaitFor([&] { return db().Number("SELECT count(*) FROM pg_stat_replication") == 2; }));
  InsertEvents(3);
  InsertEvents(1, 1, "no good");
  ASSERT_TRUE(WaitFor([&] { return db().Number("SELECT count(sent_at) FROM outbox") == 3; }));
  EXPECT_TRUE(WaitFor([&] {
    const int64_t before = Writes();
    std::this_thread::sleep_for(6s);
    return Writes() == before;
  }));

  db().Sql("CREATE TABLE other AS SELECT generate_series(1, 10000) n");
  const std::string end = WalEnd();
  db().Sql("INSERT INTO other SELECT generate_series(1, 10000)");
  AwaitSlot(end);
}

TEST_F(PostgresStoreTest, ExpiresReceiptsAndRefusesALaterFormat) {
  Init();
  InsertEvents(1);
  CatchUp();
  db().Sql("UPDATE walpost_receipts SET stored_at = stored_at - interval '36 days'");
  InsertEvents(1);
  CatchUp();
  EXPECT_EQ(db().Number("SELECT sum(length(receipts)) FROM walpost_receipts"), 14);
  db().Sql("UPDATE walpost_receipts SET format_version = 2");
  ExpectError({"verify", "--receipts"}, 2, "version 2");
}

TEST_F(PostgresStoreTest, AReceiptOfOneDestinationProvesNothingForAnother) {
  Init({"--set", "destination=stdout"});
  InsertEvents(3);
  CatchUp();
  walpost().flags.insert(walpost().flags.end(), {"--set", "destination=kafka"});
  ExpectError({"run"}, 2, "Its events go to stdout");
  walpost().Must({"slot", "drop", "--force"});
  walpost().Must({"init", "--existing", "send"});
  ExpectEachOnce(3);
}

TEST_F(PostgresStoreTest, LivesInAnotherDatabase) {
  const std::string other = postgres().CreateDatabase(Unique("control"));
  SqlSession(other).Sql("CREATE SCHEMA \"Re lay\"");
  Init({"--set", "control.url=" + other, "--set", "control.schema=Re lay"});
  InsertEvents(2);
  CatchUp();
  walpost().Must({"verify", "--receipts"});
  EXPECT_EQ(db().Number("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'walpost%'"), 0);
  DropDatabase(postgres(), Unique("control"));
  ExpectError({"run"}, 2, "control.url");
}

TEST_F(PostgresStoreTest, IsClosedToStrangersAndNamesWhatARoleLacks) {
  const std::string role = Unique("relay");
  db().Sql(
      ReadFile(SourcePath("sql/outbox.sql")) + "CREATE ROLE " + Unique("stranger") +
      "; CREATE ROLE " + role +
      " LOGIN REPLICATION; REVOKE CREATE ON SCHEMA public FROM PUBLIC; GRANT SELECT ON outbox TO " +
      role +
      "; CREATE PUBLICATION walpost FOR TABLE outbox; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES "
      "TO PUBLIC");
  const std::string as_role = postgres().Url(name(), role);
  ExpectError({"init", "--set", "control.store=postgres", "--postgres", as_role}, 2,
              "control.schema");
  EXPECT_EQ(db().Number("SELECT count(*) FROM pg_replication_slots WHERE slot_name = $1", {name()}),
            0);
  Init();
  EXPECT_FALSE(db().Holds("SELECT has_table_privilege($1, 'walpost_receipts', 'SELECT, INSERT')",
                          {Unique("stranger")}));
  ExpectError({"run", "--postgres", as_role}, 2, "GRANT SELECT, INSERT, UPDATE, DELETE");
  db().Sql("GRANT INSERT ON walpost_receipts TO PUBLIC");
  EXPECT_TRUE(absl::StrContains(walpost().Call({"doctor"}).out,
                                "REVOKE ALL ON \"public\".\"walpost_receipts\""));
}

}  // namespace
}  // namespace walpost::test
