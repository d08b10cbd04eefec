// What becomes of rows while both servers are healthy.

#include "e2e/relay_fixture.h"
#include "support/kafka_cluster.h"

namespace walpost::test {
namespace {

class RelayTest : public RunningRelayTest {
 protected:
  void Insert(const std::string& key, const std::string& payload_sql) {
    db().Sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ($1, $2, 'T', " +
            payload_sql + ")",
        {Unique("order"), key});
  }
  Args Values() {
    Args values;
    for (const KafkaRecord& record : kafka().Read(Topic()))
      values.push_back(record.value.value_or("NULL"));
    return values;
  }
};

constexpr char kUuid[] = "00000000-0000-4000-8000-000000000001";

// The partitions are those of Java's murmur2 for these keys, out of 12.
TEST_F(RelayTest, DebeziumLayout) {
  db().Sql(
      "CREATE TABLE outbox (id uuid, aggregatetype text, aggregateid text, type text, payload "
      "json)");
  walpost().Must({"init"});
  db().Sql("INSERT INTO outbox VALUES ($1, $2, 'm-17', 'Opened', '{\"b\":1,  \"a\":\"Zoë\"}')",
           {kUuid, Unique("order")});
  CatchUp();
  const KafkaRecord record = kafka().Await(Topic(), 1).at(0);
  EXPECT_EQ(record.key, "m-17");
  EXPECT_EQ(record.value, "{\"b\":1,  \"a\":\"Zoë\"}");
  EXPECT_EQ(record.Header("id"), kUuid);
  EXPECT_EQ(record.Header("type"), "Opened");
  EXPECT_EQ(record.partition, 9);
}

TEST_F(RelayTest, EventTypeLayout) {
  db().Sql(
      "CREATE TABLE outbox (id uuid, aggregate_id uuid, event_type text, payload jsonb, created_at "
      "timestamptz DEFAULT now(), published_at timestamptz)");
  walpost().Must({"init"});
  db().Sql("INSERT INTO outbox VALUES ($1, $1, $2, '{\"b\":1,\"a\":2}')",
           {kUuid, Unique("placed")});
  CatchUp();
  const KafkaRecord record = kafka().Await(Unique("placed"), 1).at(0);
  EXPECT_EQ(record.key, kUuid);
  EXPECT_EQ(record.value, R"({"a": 2, "b": 1})");
  EXPECT_EQ(record.Header("id"), kUuid);
  EXPECT_EQ(record.Header("event_type"), Unique("placed"));
  EXPECT_EQ(record.partition, 6);
}

TEST_F(RelayTest, SerialLayoutWithHostileNamesAndADomainOverBytea) {
  db().Sql(R"(CREATE DOMAIN blob AS bytea; CREATE SCHEMA "a'b"; CREATE TABLE "a'b"."Out""box; --" (
      "Id" bigserial, "AggregateId" text, "Type" text, "Payload" blob, "SentAt" timestamptz))");
  db().Sql("ALTER DATABASE " + name() + " SET bytea_output = 'escape'");
  walpost().Must({"init", "--table", R"("a'b"."Out""box; --")", "--set",
                  "postgres.publication=it's \"mine\""});
  db().Sql(
      R"(INSERT INTO "a'b"."Out""box; --" VALUES (DEFAULT, 'm-17', $1, '\x00ff'), (DEFAULT, 'm-17', $1, ''), (DEFAULT, 'm-17', $1, NULL))",
      {Topic()});
  CatchUp();
  EXPECT_EQ(Values(), (Args{std::string("\0\xff", 2), "", "NULL"}));
  const KafkaRecord record = kafka().Read(Topic()).at(0);
  EXPECT_EQ(record.Header("id"), "1");
  EXPECT_EQ(record.partition, 9);
}

TEST_F(RelayTest, SendsCommittedInsertsAloneInCommitOrder) {
  db().Sql(
      "CREATE TABLE outbox (id serial PRIMARY KEY, aggregatetype text, aggregateid text, type "
      "text, payload text);"
      "CREATE TABLE other (n int); CREATE PUBLICATION walpost FOR ALL TABLES");
  walpost().Must({"init"});
  db().Sql("BEGIN");
  Insert("k", "'rolled back'");
  db().Sql("ROLLBACK; BEGIN");
  Insert("k", "'written first, committed last'");
  SqlSession(url()).Sql("INSERT INTO outbox VALUES (DEFAULT, $1, 'k', 'T', 'overtakes')",
                        {Unique("order")});
  db().Sql("SAVEPOINT s");
  Insert("k", "'undone'");
  db().Sql("ROLLBACK TO s; INSERT INTO other VALUES (1); UPDATE outbox SET payload = 'updated'");
  Insert("k", "'deleted at once'");
  db().Sql("DELETE FROM outbox; COMMIT; TRUNCATE outbox");
  CatchUp();
  EXPECT_EQ(Values(), (Args{"overtakes", "written first, committed last", "deleted at once"}));
}

TEST_F(RelayTest, BindsColumnsByNameAsTheyWereWhenTheRowWasWritten) {
  Init();
  Insert("k", "'1'");
  db().Sql("ALTER TABLE outbox DROP payload, ADD note text, ADD payload text");
  Insert("k", "'two'");
  db().Sql("ALTER TABLE outbox RENAME payload TO body");
  db().Sql(
      "INSERT INTO outbox (aggregatetype, aggregateid, type, body) VALUES ($1, 'k', 'T', 'three')",
      {Unique("order")});
  ExpectError({"run"}, 2, "payload");
  CatchUp({"--set", "outbox.columns.payload=body"});
  EXPECT_EQ(Values(), (Args{"1", "two", "three"}));
}

TEST_F(RelayTest, FollowsPartitionsAndSeveralTables) {
  db().Sql(
      R"(CREATE TABLE outbox (id int, aggregatetype text, aggregateid text, payload text) PARTITION BY LIST (id);
      CREATE TABLE one PARTITION OF outbox FOR VALUES IN (1);
      CREATE TABLE two (payload text, aggregateid text, aggregatetype text, id int);
      ALTER TABLE outbox ATTACH PARTITION two FOR VALUES IN (2);
      CREATE TABLE second (LIKE outbox);
      CREATE PUBLICATION walpost FOR TABLE outbox)");
  walpost().Must({"init", "--table", "outbox", "--table", "second"});
  db().Sql("INSERT INTO outbox VALUES (1, $1, 'k', 'a'), (2, $1, 'k', 'b')", {Unique("order")});
  db().Sql("INSERT INTO second VALUES (3, $1, 'k', 'c')", {Unique("order")});
  db().Sql("DROP TABLE one");
  CatchUp();
  EXPECT_EQ(Values(), (Args{"a", "b", "c"}));
}

TEST_F(RelayTest, ConvertsTextToUtf8AndRelaysTransactionalMessages) {
  const std::string latin = Unique("latin");
  db().Sql("CREATE DATABASE " + latin + " ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
  walpost().flags[1] = postgres().Url(latin);
  walpost().Must({"init", "--create-table", "--set", "outbox.message_prefix=outbox"});
  SqlSession session = postgres().Connect(latin);
  session.Sql("INSERT INTO outbox VALUES (DEFAULT, $1, 'k', 'T', to_jsonb(chr(233)))",
              {Unique("order")});
  const std::string emit =
      "SELECT pg_logical_emit_message($1, $2, json_build_object('id', 'm', 'aggregatetype', "
      "$3::text, "
      "'aggregateid', 'k', 'type', 'T', 'schema_version', 1, 'payload', $4::text)::text)";
  session.Sql(emit, {"false", "outbox", Unique("order"), "not transactional"});
  session.Sql(emit, {"true", "other", Unique("order"), "another prefix"});
  session.Sql(emit, {"true", "outbox", Unique("order"), "message"});
  CatchUp();
  EXPECT_EQ(Values(), (Args{"\"é\"", "message"}));
  walpost().Must({"slot", "drop"});
}

TEST_F(RelayTest, ResumesWhereAKilledOrStoppedRelayLeftOff) {
  Init();
  Process& killed = StartUntil("streaming");
  InsertEvents(10, 50);
  AwaitSlot(WalEnd());
  killed.Kill();
  for (int i = 0; i < 100; ++i) InsertEvents(100, 50);
  // It is stopped in the middle of its work, and the last transaction is not sent again.
  Process& stopped = StartUntil("streaming", {"run", "--set", "delivery.buffer=16KiB"});
  ASSERT_TRUE(WaitFor([&] { return kafka().EndOffsetSum(Topic()) > 500; }));
  EXPECT_EQ(stopped.Terminate().exit_code, 0);
  CatchUp();
  CatchUp();
  ExpectEachOnce(10'010);
}

TEST_F(RelayTest, KillsUnderLoadLoseNothing) {
  Init();
  int written = 0;
  for (int round = 0; round < 4; ++round) {
    Process& relay = StartUntil("streaming");
    const int64_t before = kafka().EndOffsetSum(Topic());
    for (int i = 0; i < 10 || kafka().EndOffsetSum(Topic()) == before; ++i, written += 300)
      InsertEvents(300, 50);
    relay.Kill();
  }
  CatchUp();
  ExpectAllInOrder(written);
}

TEST_F(RelayTest, ExactlyOnceSurvivesKillsInsideOneLargeTransaction) {
  constexpr int kEvents = 150'000;
  walpost().Must({"init", "--create-table", "--set", "delivery.guarantee=exactly_once"});
  InsertEvents(kEvents, 100);
  for (int round = 0; round < 3; ++round) {
    const int64_t before = kafka().EndOffsetSum(Topic());
    Process& relay = walpost().Start({"run", "--set", "delivery.buffer=256KiB"});
    ASSERT_TRUE(WaitFor([&] { return kafka().EndOffsetSum(Topic()) > before + 30'000; }));
    relay.Kill();
  }
  CatchUp();
  ExpectEachOnce(kEvents);
}

// A broker that has just made a topic can fail a first batch and take the second.
TEST_F(RelayTest, BurstsToHundredsOfNewTopicsLoseNothing) {
  constexpr int kTopics = 200;
  constexpr int kEach = 20;
  KafkaCluster cluster({.settings = {{"num.partitions", "1"}}});
  Use(cluster);
  Init();
  db().Sql(
      "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) SELECT 't' || t, 'k', 'T', "
      "jsonb_build_object('n', n) "
      "FROM generate_series(1, $1) t, generate_series(1, $2) n ORDER BY t, n",
      {std::to_string(kTopics), std::to_string(kEach)});
  walpost().Must({"run", "--until-caught-up"}, 180s);
  std::map<std::string, int> counts;
  Args topics;
  for (int t = 1; t <= kTopics; ++t) topics.push_back("outbox.event.t" + std::to_string(t));
  const std::vector<KafkaRecord> records = kafka().Read(topics);
  ASSERT_EQ(records.size(), size_t{kTopics} * kEach);
  for (const KafkaRecord& record : records)
    ASSERT_EQ(NumberOf(record), ++counts[record.topic]) << record;
}

TEST_F(RelayTest, QuietSlotFollowsOtherDatabasesWal) {
  Init();
  StartUntil("streaming");
  postgres().Sql("CREATE TABLE " + Unique("busy") + " AS SELECT generate_series(1, 50000) n");
  const std::string busy_end = WalEnd();
  AwaitSlot(busy_end);
  EXPECT_TRUE(WaitFor([&] {
    db().Sql("CHECKPOINT");
    return Slot("restart_lsn >= '" + busy_end + "'") == "t";
  }));
}

TEST_F(RelayTest, HaltsOnAnOversizeEventUntilTheLimitIsRaised) {
  kafka().CreateTopic(Topic());
  Init();
  InsertEvents(1);
  Insert("key-0", "jsonb_build_object('n', 0, 'secret', repeat('private', 300000))");
  const std::string id = db().Value("SELECT id FROM outbox WHERE payload ? 'secret'");
  const std::string after_it = WalEnd();
  InsertEvents(1, 2);
  ExpectError({"run", "--until-caught-up"}, 4, id);
  Process& relay = StartUntil("halted");
  EXPECT_EQ(kafka().Read(Topic()).size(), 1U);
  EXPECT_FALSE(SlotReached(after_it));
  kafka().SetTopicConfig(Topic(), {{"max.message.bytes", "3000000"}});
  AwaitSlot(WalEnd());
  EXPECT_EQ(kafka().Read(Topic()).size(), 3U);
  EXPECT_FALSE(absl::StrContains(relay.err(), "private"));
}

TEST_F(RelayTest, ShrinksBatchesToFitTheTopic) {
  kafka().CreateTopic(Topic(), 1, {{"max.message.bytes", "4096"}});
  Init();
  InsertEvents(3000);
  CatchUp();
  ExpectEachOnce(3000);
}

// Only the broker knows that a compacted topic takes no record without a key.
TEST_F(RelayTest, NarrowsARefusedBatchToTheEventAtFault) {
  kafka().CreateTopic(Topic(), 1, {{"cleanup.policy", "compact"}});
  Init();
  db().Sql("ALTER TABLE outbox ALTER aggregateid DROP NOT NULL; BEGIN");
  InsertEvents(200, 1000);
  const std::string id = db().Value(
      "INSERT INTO outbox VALUES (DEFAULT, $1, NULL, 'T', '{}') RETURNING id", {Unique("order")});
  InsertEvents(200, 1000);
  db().Sql("COMMIT");
  ExpectError({"run", "--until-caught-up"}, 4, id);
  ExpectAllInOrder(200);
}

}  // namespace
}  // namespace walpost::test
