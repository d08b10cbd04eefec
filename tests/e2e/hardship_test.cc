// Servers and surroundings that are less generous than a stock installation.
#include "e2e/relay_fixture.h"
#include "support/network.h"

namespace walpost::test {
namespace {

class HardshipTest : public RunningRelayTest {
 protected:
  int64_t Blocked() {
    return db().Number(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND "
        "wait_event_type = 'Lock'");
  }
  bool Says(const Args& args, const std::string& text) {
    return WaitFor([&] { return absl::StrContains(walpost().Call(args).out, text); });
  }
};

TEST_F(HardshipTest, InheritsNoLockTimeoutAndLeavesNoBlockedQueryBehind) {
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")));
  SqlSession migration(url());
  migration.Sql("BEGIN; LOCK outbox");
  db().Sql("ALTER DATABASE " + name() + " SET lock_timeout = '1ms'");
  Process& init = walpost().Start({"init"});
  ASSERT_TRUE(WaitFor([&] {
    return db().Holds(
        "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'outbox'::regclass AND waitstart < "
        "now() - interval '200ms'");
  }));
  init.Kill();
  EXPECT_TRUE(WaitFor([&] { return Blocked() == 0; }));
}

TEST_F(HardshipTest, DeliversAndStopsThoughNobodyReadsItsLog) {
  Init();
  Args line = {"bash", "-c",
               R"(mkfifo log; exec 3<>log; head -c 65536 /dev/zero >log; exec "$0" run "$@" 2>log)",
               walpost().binary};
  line.insert(line.end(), walpost().flags.begin(), walpost().flags.end());
  Process relay(line, {.directory = walpost().folder().Path("")});
  InsertEvents(1);
  kafka().Await(Topic(), 1);
  EXPECT_EQ(relay.Terminate().exit_code, 0);
}

TEST_F(HardshipTest, AStandbyWhoseMappingDoesNotFitIsNotReady) {
  Init();
  StartUntil("streaming");
  StartUntil("standby", {"run", "--set", "outbox.columns.payload=nope", "--set",
                         "http.listen=127.0.0.1:" + std::to_string(FreePort())});
  EXPECT_TRUE(Says({"status", "--json"},
                   R"("state":"standby","ready":false,"diagnosis":{"bottleneck":"setup")"));
}

TEST_F(HardshipTest, AnOrderFindsItsRelayWithoutTheFileOrFails) {
  Init();
  Process& relay = StartUntil("streaming");
  db().Sql("CREATE ROLE " + Unique("watcher") + " LOGIN");
  Walpost laptop(walpost().flags);
  laptop.flags[1] = postgres().Url(name(), Unique("watcher"));
  EXPECT_EQ(laptop.Call({"pause", "--set", "name=mistyped"}).exit_code, 2);
  EXPECT_TRUE(absl::StrContains(laptop.Must({"pause", "--json"}).out, R"("obeyed":true)"));
  AwaitLog(relay, "paused");
}

TEST_F(HardshipTest, ARelayThatParksEveryEventIsUnhealthyAndUnfitToUpgrade) {
  walpost().Must({"init", "--create-table", "--set", "delivery.on_undeliverable=quarantine"});
  StartUntil("streaming");
  InsertEvents(20, 20, "no good");
  ASSERT_TRUE(Says({"status"}, "every new event is going into quarantine"));
  InsertEvents(1);
  EXPECT_TRUE(WaitFor([&] { return walpost().Call({"status"}).exit_code == 0; }));
  EXPECT_TRUE(Says({"doctor", "--for", "upgrade"}, "Their order cannot be kept"));
  const SqlRows ids = db().Sql("SELECT event_id FROM walpost_quarantine LIMIT 2");
  walpost().Must({"quarantine", "drop", ids[0][0], ids[1][0], "--yes"});
  EXPECT_EQ(db().Number("SELECT count(*) FROM walpost_quarantine"), 18);
}

TEST_F(HardshipTest, ANewPartitionTakesAfterItsSiblingsAndWaitsForASmallDefault) {
  db().Sql(R"(
      CREATE TABLE outbox (id uuid NOT NULL, aggregatetype text, aggregateid text, payload jsonb,
                           created_at timestamptz NOT NULL) PARTITION BY RANGE (created_at);
      CREATE UNIQUE INDEX ON outbox (id, created_at);
      CREATE TABLE rest PARTITION OF outbox DEFAULT WITH (fillfactor = 10, autovacuum_enabled = off);
      ALTER TABLE rest REPLICA IDENTITY USING INDEX rest_id_created_at_idx;
      INSERT INTO outbox SELECT gen_random_uuid(), 'a', repeat('k', 500), '1', now() FROM generate_series(1, 3000);
      DELETE FROM outbox)");
  walpost().Must({"init"});
  const Args prune = {"prune", "--older-than", "30d"};
  EXPECT_TRUE(absl::StrContains(walpost().Must(prune).out, "writers would wait"));
  db().Sql("TRUNCATE rest");
  walpost().Must(prune);
  EXPECT_EQ(db().Sql("SELECT DISTINCT relreplident, reloptions FROM pg_class WHERE relname LIKE "
                     "'outbox\\_p%' AND relkind = 'r'"),
            (SqlRows{{"i", "{fillfactor=10,autovacuum_enabled=off}"}}));
}

}  // namespace
}  // namespace walpost::test
