// The sent marker, under both sources.
#include <map>
#include <set>

#include "e2e/fixture.h"

namespace walpost::test {
namespace {

class MarkerTest : public EndToEndTest {
 protected:
  void CreateTable() {
    db().Sql(ReadFile(SourcePath("sql/outbox.sql")) + ReadFile(SourcePath("sql/sent_marker.sql")));
  }
  int64_t Unsent() { return db().Number("SELECT count(*) FROM outbox WHERE sent_at IS NULL"); }
  bool AwaitUnsent(int64_t count) {
    return WaitFor([&] { return Unsent() == count; });
  }
  // An event whose topic cannot exist. Gives its id.
  std::string InsertPoison() {
    return db().Value(
        "INSERT INTO outbox (aggregatetype, aggregateid, type) VALUES ('no good', 'key-0', 'X') "
        "RETURNING id");
  }
  void Skip(const std::string& id) { walpost().Must({"skip", id, "--reason", "a test", "--yes"}); }
};

TEST_F(MarkerTest, MarksWhatIsDeliveredThroughACrashAndSendsNoUpdate) {
  CreateTable();
  db().Sql("CREATE PUBLICATION walpost FOR TABLE outbox");  // It carries updates too.
  InsertEvents(10);
  walpost().Must({"init", "--existing", "send"});
  EXPECT_EQ(Unsent(), 0);

  // The relay delivers these, and dies before it can mark them.
  SqlSession blocker(url());
  InsertEvents(6000, 7);
  blocker.Sql("BEGIN; LOCK outbox IN SHARE MODE");
  Process& relay = walpost().Start();
  ASSERT_TRUE(WaitFor([&] {
    return db().Holds(
        "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'outbox'::regclass AND NOT granted");
  }));
  relay.Kill();
  db().Sql(
      "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks "
      "WHERE relation = 'outbox'::regclass AND NOT granted");
  blocker.Sql("ROLLBACK");
  EXPECT_EQ(Unsent(), 6000);

  Process& again = walpost().Start();
  ASSERT_TRUE(AwaitUnsent(0));
  EXPECT_EQ(again.Terminate().exit_code, 0);
  InsertEvents(5);
  walpost().Must({"run", "--until-caught-up"});
  EXPECT_EQ(Unsent(), 0);
  EXPECT_EQ(kafka().Read(Topic()).size(), 6015);
}

TEST_F(MarkerTest, LeavesOlderHaltedAndSkippedRowsUnmarked) {
  CreateTable();
  InsertEvents(3);
  walpost().Must({"init", "--existing", "skip"});
  Process& relay = walpost().Start();
  InsertEvents(2);
  ASSERT_TRUE(AwaitUnsent(3));
  const std::string poison = InsertPoison();
  InsertEvents(4);
  ASSERT_TRUE(WaitFor([&] { return relay.err().find(poison) != std::string::npos; }));
  EXPECT_EQ(Unsent(), 8);
  Skip(poison);
  ASSERT_TRUE(AwaitUnsent(4));
  EXPECT_EQ(db().Value("SELECT string_agg(coalesce(payload ->> 'n', 'poison'), ' ' ORDER BY "
                       "created_at) FROM outbox WHERE sent_at IS NULL"),
            "1 2 3 poison");
}

class PollingTest : public MarkerTest {
 protected:
  void Init() { walpost().Must({"init", "--create-table", "--set", "source=poll"}); }
  int64_t Pollers() {
    return db().Number(
        "SELECT count(DISTINCT pid) FROM pg_locks JOIN pg_database d ON d.oid = database WHERE "
        "datname = current_database() AND locktype = 'advisory' AND mode = 'ExclusiveLock'");
  }
};

TEST_F(PollingTest, ThreePollersUnderKillKeepEachKeyInOrder) {
  constexpr int kRounds = 4;
  constexpr int kEach = 3000;
  Init();
  kafka().CreateTopic(Topic(), 4);
  std::vector<Process*> pollers = {&walpost().Start(), &walpost().Start(), &walpost().Start()};
  for (int round = 0; round < kRounds; ++round) {
    ASSERT_TRUE(WaitFor([&] { return Pollers() == 3; }));
    const int64_t before = kafka().EndOffsetSum(Topic());
    InsertEvents(kEach, 50);
    ASSERT_TRUE(WaitFor([&] { return kafka().EndOffsetSum(Topic()) > before; }));
    pollers[round % 3]->Kill();
    // After the last kill, the other two must cover.
    if (round + 1 < kRounds) pollers[round % 3] = &walpost().Start();
  }
  ASSERT_TRUE(AwaitUnsent(0));

  std::set<int> seen;
  std::map<std::string, int> last;
  for (const KafkaRecord& record : kafka().Read(Topic())) {
    const int number = NumberOf(record);
    if (!seen.insert(number).second) continue;
    ASSERT_LT(std::exchange(last[record.key.value_or("")], number), number);
  }
  EXPECT_EQ(seen.size(), kRounds * kEach);
}

TEST_F(PollingTest, NeedsNoReplicationAndMissesNoLateCommit) {
  PostgresServer server({.settings = {{"wal_level", "minimal"}, {"max_wal_senders", "0"}}});
  Use(server);
  db().Sql(
      "CREATE TABLE outbox (id bigserial, aggregate_id text, type text, payload jsonb, "
      "published boolean NOT NULL DEFAULT false); CREATE ROLE plain LOGIN; "
      "GRANT SELECT, UPDATE (published) ON outbox TO plain; REVOKE EXECUTE ON FUNCTION "
      "pg_current_wal_lsn, pg_current_wal_insert_lsn, pg_current_wal_flush_lsn FROM PUBLIC;" +
      ReadFile(SourcePath("sql/notify.sql")));
  const std::string role = server.Url(name(), "plain");
  walpost().Must({"init", "--postgres", role, "--set", "source=poll"});
  const std::string insert =
      "INSERT INTO outbox (aggregate_id, type, payload) VALUES ('k', '" + Topic() + "', '{}')";
  SqlSession late(url());
  late.Sql("BEGIN; " + insert);
  db().Sql(insert);
  walpost().Must({"run", "--postgres", role, "--until-caught-up"});
  Process& poller = walpost().Start({"run", "--postgres", role});
  late.Sql("COMMIT");
  walpost().Must({"drain", "--postgres", role});
  EXPECT_EQ(poller.Terminate().exit_code, 0);
  const std::vector<KafkaRecord> records = kafka().Read(Topic());
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[1].Header("id"), "1");
}

TEST_F(PollingTest, HaltsOnAnEventUntilItIsSkipped) {
  Init();
  InsertEvents(3);
  const std::string poison = InsertPoison();
  InsertEvents(2);
  const Outcome halted = walpost().Call({"run", "--until-caught-up"});
  EXPECT_EQ(halted.exit_code, 4) << halted;
  EXPECT_NE(halted.err.find(poison), std::string::npos) << halted;
  EXPECT_EQ(Unsent(), 3);
  const Outcome status = walpost().Call({"status", "--json"});
  EXPECT_NE(status.out.find(R"("state":"stopped")"), std::string::npos) << status;
  EXPECT_EQ(status.out.find(R"("oldest_undelivered_age_seconds":null)"), std::string::npos);
  EXPECT_EQ(walpost().Call({"drain", "--timeout", "100ms"}).exit_code, 1);
  Skip(poison);
  walpost().Start();
  walpost().Must({"drain"});
  EXPECT_TRUE(WaitFor([&] { return walpost().Call({"status"}).exit_code == 0; }));
  EXPECT_EQ(db().Sql("SELECT id FROM outbox WHERE sent_at IS NULL"), SqlRows{{poison}});
  EXPECT_EQ(kafka().Read(Topic()).size(), 5);
}

TEST_F(PollingTest, FindsTheOneRecordOfABatchThatTheBrokerRefuses) {
  Init();
  kafka().CreateTopic(Topic(), 1, {{"cleanup.policy", "compact"}});
  db().Sql("ALTER TABLE outbox ALTER aggregateid DROP NOT NULL");
  InsertEvents(9);
  const std::string keyless =
      db().Value("UPDATE outbox SET aggregateid = NULL WHERE payload ->> 'n' = '6' RETURNING id");
  const Outcome halted = walpost().Call({"run", "--until-caught-up"});
  EXPECT_EQ(halted.exit_code, 4) << halted;
  EXPECT_NE(halted.err.find("walpost skip " + keyless), std::string::npos) << halted;
  EXPECT_EQ(Unsent(), 4);
}

TEST_F(PollingTest, SeesAHaltedRowMendedAndAPausedOneDeleted) {
  Init();
  const std::string poison = InsertPoison();
  InsertEvents(1);
  Process& poller = walpost().Start();
  ASSERT_TRUE(WaitFor([&] { return poller.err().find(poison) != std::string::npos; }));
  EXPECT_EQ(walpost().Call({"doctor"}).exit_code, 1);
  db().Sql(R"(UPDATE outbox SET aggregatetype = $1, payload = '{"n": 0}' WHERE id = $2)",
           {Unique("order"), poison});
  ASSERT_TRUE(AwaitUnsent(0));
  EXPECT_TRUE(WaitFor([&] { return walpost().Call({"doctor"}).exit_code == 0; }));

  walpost().Must({"pause"});
  InsertEvents(2);
  db().Sql("DELETE FROM outbox WHERE payload ->> 'n' = '2'");
  walpost().Must({"resume"});
  ASSERT_TRUE(AwaitUnsent(0));
  std::vector<int> numbers;
  for (const KafkaRecord& record : kafka().Read(Topic())) numbers.push_back(NumberOf(record));
  EXPECT_EQ(numbers, (std::vector{0, 1, 3}));
}

TEST_F(PollingTest, WaitsForALockedRowWithoutSendingItAgainAndSaysSo) {
  Init();
  InsertEvents(1);
  SqlSession locker(url());
  locker.Sql("BEGIN; SELECT FROM outbox FOR UPDATE");
  walpost().Start();
  ASSERT_TRUE(WaitFor(
      [&] { return walpost().Call({"status"}).out.find("not marking") != std::string::npos; }));
  locker.Sql("ROLLBACK");
  ASSERT_TRUE(AwaitUnsent(0));
  EXPECT_EQ(kafka().Read(Topic()).size(), 1);
}

TEST_F(PollingTest, QuarantinesAKeyAndMarksItsRowsOnlyAsTheyLeave) {
  walpost().Must({"init", "--create-table", "--set", "source=poll", "--set",
                  "delivery.on_undeliverable=quarantine"});
  // The table as 0.1.0 made it.
  db().Sql(ReadFile(SourcePath("sql/quarantine.sql")) +
           "ALTER TABLE walpost_quarantine DROP polled_row");
  kafka().CreateTopic(Topic(), 1, {{"max.message.bytes", "1000100"}});
  db().Sql(
      "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ($1, 'key-1', 'Big', "
      "jsonb_build_object('n', 0, 'padding', repeat('x', 1100000)))",
      {Unique("order")});
  const std::string poison = InsertPoison();
  InsertEvents(4, 2);
  walpost().Must({"run", "--until-caught-up"});
  EXPECT_EQ(Unsent(), 4);
  EXPECT_NE(walpost().Must({"verify", "--json"}).out.find(R"("parked":4)"), std::string::npos);

  // A parked row stays parked, whatever becomes of its version.
  db().Sql("UPDATE outbox SET type = type");
  db().Sql("VACUUM FULL outbox");
  // What is parked blocks its key with quarantine off too, and only one poller serves.
  const Args halting = {"run", "--set", "delivery.on_undeliverable=halt"};
  Process& first = walpost().Start(halting);
  ASSERT_TRUE(WaitFor([&] { return first.err().find("streaming") != std::string::npos; }));
  Process& second = walpost().Start();
  ASSERT_TRUE(WaitFor([&] { return second.err().find("standby") != std::string::npos; }));
  InsertEvents(2, 2);
  walpost().Must({"drain"});
  first.Kill();
  walpost().Must({"quarantine", "drop", poison, "--reason", "a test", "--yes"});
  kafka().SetTopicConfig(Topic(), {{"max.message.bytes", "2000000"}});
  ASSERT_TRUE(WaitFor([&] {
    walpost().Must({"quarantine", "retry", "--all"});
    return Unsent() == 0;
  }));
  std::vector<int> numbers;
  for (const KafkaRecord& record : kafka().Read(Topic())) numbers.push_back(NumberOf(record));
  EXPECT_EQ(numbers, (std::vector{2, 4, 6, 0, 1, 3, 5}));
  EXPECT_NE(walpost().Must({"verify", "--json"}).out.find(R"("skipped":1)"), std::string::npos);
}

TEST_F(PollingTest, AnUpdateDoesNotPassForADelivery) {
  Init();
  InsertEvents(1);
  walpost().Must({"pause"});
  Process& drain = walpost().Start({"drain", "--timeout", "5s"});
  ASSERT_TRUE(WaitFor([&] { return drain.err().find("waiting") != std::string::npos; }));
  db().Sql("UPDATE outbox SET type = type");
  EXPECT_EQ(drain.Wait().exit_code, 1);
}

TEST_F(PollingTest, OutlastsANewTableAndNamesATriggerThatUndoesMarks) {
  Init();
  Process& poller = walpost().Start();
  InsertEvents(1);
  ASSERT_TRUE(AwaitUnsent(0));
  db().Sql("DROP TABLE outbox; " + ReadFile(SourcePath("sql/outbox.sql")) +
           ReadFile(SourcePath("sql/sent_marker.sql")) +
           "CREATE FUNCTION undo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';"
           "CREATE TRIGGER undo BEFORE UPDATE ON outbox FOR EACH ROW EXECUTE FUNCTION undo()");
  InsertEvents(1);
  ASSERT_TRUE(WaitFor([&] { return poller.err().find("changed none") != std::string::npos; }));
  db().Sql("DROP TRIGGER undo ON outbox");
  EXPECT_TRUE(AwaitUnsent(0));
}

TEST_F(PollingTest, AnEventThatWasSentToAnotherTopicIsDelivered) {
  walpost().Must({"init", "--create-table", "--set", "source=poll", "--set",
                  "delivery.on_undeliverable=quarantine"});
  kafka().CreateTopic(Topic(), 1, {{"max.message.bytes", "2000"}});
  const std::string id = db().Value(
      "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ($1, 'k', 'Big', "
      "to_jsonb(repeat('x', 3000))) RETURNING id",
      {Unique("order")});
  walpost().Must({"run", "--until-caught-up"});
  walpost().Must({"quarantine", "retry", id, "--to-topic", Topic("large")});
  walpost().Must({"run", "--until-caught-up"});
  EXPECT_EQ(Unsent(), 0);
  EXPECT_EQ(kafka().Read(Topic("large")).size(), 1);
  walpost().Must({"verify"});
}

TEST_F(PollingTest, RefusesWhatItCannotDo) {
  Init();
  for (const Args& args :
       {Args{"run", "--set", "delivery.guarantee=exactly_once"}, Args{"init", "--existing", "skip"},
        Args{"slot", "drop"}, Args{"tail"}, Args{"doctor", "--for", "upgrade"}}) {
    const Outcome refused = walpost().Call(args);
    EXPECT_EQ(refused.exit_code, 2) << refused;
    EXPECT_NE(refused.err.find("source: poll"), std::string::npos) << refused;
  }
}

}  // namespace
}  // namespace walpost::test
