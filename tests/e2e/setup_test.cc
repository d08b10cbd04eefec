// init, the slot commands, and what they say to bad input.

#include "e2e/relay_fixture.h"
#include "support/network.h"

namespace walpost::test {
namespace {

class SetupTest : public RunningRelayTest {
 protected:
  void CreateTable() {
    db().Sql(
        "CREATE TABLE outbox (id uuid, aggregatetype text, aggregateid text, type text, payload "
        "jsonb, "
        "created_at timestamptz DEFAULT clock_timestamp())");
  }
  int64_t Slots() {
    return db().Number("SELECT count(*) FROM pg_replication_slots WHERE database = $1", {name()});
  }
};

TEST_F(SetupTest, DryRunChangesNothingAndItsSqlIsEnough) {
  const Outcome plan = walpost().Must({"init", "--create-table", "--dry-run"});
  EXPECT_EQ(db().Value("SELECT to_regclass('outbox')"), "NULL");
  EXPECT_EQ(Slots(), 0);
  EXPECT_TRUE(absl::StrContains(plan.out, "cleanup.policy=compact")) << plan;
  const Outcome applied = RunCommand(
      {postgres().bin_directory() + "/psql", "-v", "ON_ERROR_STOP=1", url()}, {.input = plan.out});
  ASSERT_EQ(applied.exit_code, 0) << applied;
  InsertEvents(3);
  CatchUp();
  ExpectEachOnce(3);
}

TEST_F(SetupTest, ShippedRoleSufficesAndItsPasswordIsNotWrittenDown) {
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")));
  db().Sql(ReadFile(SourcePath("sql/role.sql")));
  db().Sql("ALTER ROLE walpost RENAME TO " + name());
  walpost().flags[1] = postgres().Url(name(), name() + ":marker-secret");
  walpost().Must({"init"});
  EXPECT_TRUE(absl::StrContains(walpost().Must({"init"}).out, "already"));
  InsertEvents(3);
  CatchUp();
  ExpectEachOnce(3);
  EXPECT_FALSE(absl::StrContains(
      walpost().folder().Read("walpost.yaml") + walpost().Must({"config"}).out, "marker-secret"));
}

TEST_F(SetupTest, BadInputNamesTheCauseAndTheNextStep) {
  ExpectError({"run"}, 2, "walpost init");
  ExpectError({"init"}, 2, "table \"public.outbox\" does not exist");
  CreateTable();
  db().Sql("ALTER TABLE outbox ADD derived text GENERATED ALWAYS AS (payload ->> 'k') STORED");
  db().Sql("CREATE ROLE " + Unique("plain") + " LOGIN; CREATE ROLE " + Unique("guest") +
           " LOGIN REPLICATION; GRANT SELECT ON outbox TO PUBLIC");
  ExpectError({"init", "--set", "outbox.columns.payload=body"}, 2, "body");
  ExpectError({"init", "--set", "outbox.columns.key=derived"}, 2, "generated");
  ExpectError({"init", "--postgres", postgres().Url("absent")}, 2,
              "database \"absent\" does not exist");
  ExpectError({"init", "--postgres", postgres().Url(name(), Unique("plain"))}, 2, "REPLICATION");
  ExpectError({"init", "--postgres", postgres().Url(name(), Unique("guest"))}, 2,
              "CREATE PUBLICATION");
  ExpectError({"init", "--postgres", "postgresql://127.0.0.1:" + std::to_string(FreePort())}, 1,
              "could not connect");
  ExpectError({"init", "--kafka", "127.0.0.1:" + std::to_string(FreePort())}, 1,
              "could not reach Kafka");
  ExpectError({"run", "--slot", "Not-Valid"}, 2, "postgres.slot");
  ExpectError({"run", "--set", "delivery.bufer=1MiB"}, 2, "delivery.buffer");
  ExpectError({"run", "--set", "kafka.properties.acks=1"}, 2, "acks");
  ExpectError({"run", "--set", "kafka.properties.no.such=1"}, 2, "no.such");
  ExpectError({"run", "--frobnicate"}, 2, "unknown flag");
  ExpectError({"slot", "rename"}, 2, "unknown command");
  kafka().CreateTopic(Unique("plain"), 1);
  walpost().flags.back() = "kafka.checkpoint_topic=" + Unique("plain");
  ExpectError({"init"}, 2, "cleanup.policy");
  EXPECT_EQ(Slots(), 0);
  db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput', false, true)", {name()});
  ExpectError({"run"}, 2, "prepared transactions");

  for (const char* url :
       {"postgresql://app:marker%zzsecret@127.0.0.1/db",
        "postgresql://app:marker@secret@127.0.0.1/db",
        "postgresql://app:marker/secret@127.0.0.1/db", "password=marker secret"}) {
    const Outcome outcome = walpost().Call({"init", "--postgres", url});
    EXPECT_EQ(outcome.exit_code, 2) << outcome;
    EXPECT_FALSE(absl::StrContains(outcome.err, "marker") ||
                 absl::StrContains(outcome.err, "secret"))
        << outcome;
  }
}

TEST_F(SetupTest, RefusesAServerThatCannotStreamOrWouldWaitForIt) {
  PostgresServer server({.settings = {{"wal_level", "replica"}}});
  Use(server);
  ExpectError({"init", "--create-table"}, 2, "wal_level");
  server.Restart({{"wal_level", "logical"}, {"synchronous_standby_names", "*"}});
  ExpectError({"run"}, 2, "synchronous standby");
}

TEST_F(SetupTest, BackfillMeetsTheStreamWithoutAGapAndMayBeInterrupted) {
  CreateTable();
  InsertEvents(60'000, 50);
  ExpectError({"init"}, 2, "--existing");
  Process& interrupted =
      walpost().Start({"init", "--existing", "send", "--set", "delivery.buffer=4KiB"});
  ASSERT_TRUE(WaitFor([&] { return kafka().EndOffsetSum(Topic()) > 0; }));
  interrupted.Kill();
  ASSERT_TRUE(WaitFor([&] { return Slots() == 0; }));
  ExpectError({"run"}, 2, "not set up");

  const int64_t sent_twice = kafka().EndOffsetSum(Topic());
  Process& init = walpost().Start({"init", "--existing", "send", "--set", "delivery.buffer=1MiB"});
  int written = 60'000;
  ASSERT_TRUE(WaitFor([&] {
    InsertEvents(5, 50);
    written += 5;
    return !init.Running();
  }));
  ASSERT_EQ(init.Wait().exit_code, 0) << init.err();
  CatchUp();
  EXPECT_EQ(ExpectAllInOrder(written), sent_twice);
}

TEST_F(SetupTest, SlotCommandsRefuseToLoseEventsUnlessForced) {
  CreateTable();
  walpost().Must({"slot", "create"});
  EXPECT_TRUE(absl::StrContains(walpost().Must({"slot", "list"}).out, name()));
  EXPECT_TRUE(
      absl::StrContains(walpost().Must({"--json", "slot", "status"}).out, R"("active":false)"));
  InsertEvents(3, 1, "lost");
  ExpectError({"slot", "advance", "--yes"}, 1, "3 undelivered events");
  ExpectError({"slot", "drop", "--yes"}, 1, "3 undelivered events");
  walpost().Must({"slot", "advance", "--force"});
  // That was deliberate, so it is no gap.
  Process& relay = StartUntil("streaming");
  InsertEvents(1);
  kafka().Await(Topic(), 1);
  ExpectError({"slot", "drop", "--force"}, 1, "in use");
  EXPECT_EQ(relay.Terminate().exit_code, 0);
  EXPECT_TRUE(kafka().Read(Topic("lost")).empty());

  walpost().Must({"slot", "drop"});
  ExpectError({"run", "--init"}, 2, "on purpose");
  walpost().Must({"init", "--existing", "skip"});
  InsertEvents(1);
  CatchUp();
  EXPECT_EQ(kafka().Read(Topic()).size(), 2U);
}

}  // namespace
}  // namespace walpost::test
