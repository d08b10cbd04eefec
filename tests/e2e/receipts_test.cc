// What rests on receipts: pruning, marking, verify, skip orders and recover.

#include <gmock/gmock.h>

#include <algorithm>

#include "e2e/history_fixture.h"

namespace walpost::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ReceiptsTest : public HistoryFixture {
 protected:
  void Set(const std::string& setting) {
    walpost().flags.insert(walpost().flags.end(), {"--set", setting});
  }
  std::string ReceiptsTopic() {
    Set("kafka.receipts_topic=" + Unique("receipts"));
    return Unique("receipts");
  }
  void InsertTooLarge(int number) {
    db().Sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ($1, 'key-0', 'T', "
        "jsonb_build_object('n', $2::int, 'pad', repeat('x', 1200000)))",
        {Unique("order"), std::to_string(number)});
  }

  // Two outboxes, a and b, that count their ids alike.
  void InitTwoTables() {
    kafka().CreateTopic(Topic(), 1);
    for (const char* table : {"a", "b"}) {
      db().Sql(std::string("CREATE TABLE ") + table +
               " (id bigint PRIMARY KEY, aggregatetype text DEFAULT '" + Unique("order") +
               "', aggregateid text DEFAULT 'k', payload jsonb, sent_at timestamptz, "
               "created_at timestamptz DEFAULT clock_timestamp())");
      walpost().flags.insert(walpost().flags.end(), {"--table", table});
    }
    walpost().Must({"init"});
  }
  void Add(const std::string& table, int id, int number, int padding = 0) {
    db().Sql(
        "INSERT INTO " + table +
            " (id, payload) VALUES ($1, jsonb_build_object('n', $2::int, 'pad', repeat('x', $3)))",
        {std::to_string(id), std::to_string(number), std::to_string(padding)});
  }
  void ExpectAnOrderToNameOneEvent() {
    InitTwoTables();
    Add("a", 42, 1, 1'200'000);
    Add("b", 42, 2, 1'200'000);
    ExpectError({"skip", "42", "--reason", "a test"}, 2, "a/42");
    walpost().Must({"skip", "a/42", "--reason", "a test"});
    ExpectError({"run", "--until-caught-up"}, 4, "b/42");
    walpost().Must({"skip", "b/42", "--reason", "a test"});
    CatchUp();

    db().Sql("DELETE FROM a");
    Add("a", 42, 3, 1'200'000);
    ExpectError({"run", "--until-caught-up"}, 4, "a/42");
  }
};

TEST_F(ReceiptsTest, RowsWithoutOneAreNeitherPrunedNorMarked) {
  Init();
  db().Sql("ALTER TABLE outbox ADD sent_at timestamptz");
  Set("outbox.columns.sent=sent_at");
  InsertEvents(3);
  walpost().Must({"slot", "advance", "--force"});
  InsertEvents(2);
  CatchUp();
  EXPECT_EQ(db().Number("SELECT count(sent_at) FROM outbox"), 2);
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "2"}, {"without_receipt", "3"}});
  EXPECT_EQ(FieldOf(walpost().Call({"status", "--json"}), "rows_without_receipt"), "3");
  Expect({"verify", "--receipts"}, 1, {{"missing", "3"}});

  Expect({"verify", "--repair"}, 0, {{"repaired", "3"}});
  EXPECT_EQ(FieldOf(walpost().Call({"status", "--json"}), "rows_without_receipt"), "0");
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "3"}});
}

TEST_F(ReceiptsTest, TakeAtMostSixteenBytesAnEventAndHoldNoIds) {
  const std::string topic = ReceiptsTopic();
  Init();
  InsertEvents(20'000, 100);
  CatchUp();
  const std::string id = IdOf(1);
  size_t bytes = 0;
  for (const KafkaRecord& record : kafka().Read(topic)) {
    bytes += record.value->size();
    EXPECT_THAT(*record.value, testing::Not(HasSubstr(id)));
  }
  EXPECT_GT(bytes, 8 * 20'000);
  EXPECT_LE(bytes, 16 * 20'000);
  Expect({"verify", "--receipts"}, 0, {{"delivered", "20000"}});
}

TEST_F(ReceiptsTest, WhenTheyAreLostKafkaProvesWhatItStillHas) {
  const std::string topic = ReceiptsTopic();
  Init();
  InsertEvents(10);
  CatchUp();
  kafka().DeleteRecords(Topic(), 0, 4);
  kafka().DeleteTopics({topic});
  CatchUp();
  Expect({"verify"}, 1, {{"delivered", "6"}, {"unproven", "4"}, {"missing", "0"}});
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "6"}, {"without_receipt", "4"}});
  Expect({"prune", "--older-than", "0s", "--unproven-before", "0s"}, 0, {{"removed", "4"}});
  EXPECT_EQ(kafka().EndOffsetSum(Topic()), 10);
}

TEST_F(ReceiptsTest, AFreshLossIsMissingOnACompactedTopic) {
  kafka().CreateTopic(Topic(), 1, {{"cleanup.policy", "compact,delete"}});
  walpost().Must({"init", "--create-table"});
  InsertEvents(4, 4);
  CatchUp();
  kafka().DeleteRecords(Topic(), 0, 4);
  InsertEvents(1, 4);
  MoveSlotBehindItsBack();
  Expect({"verify"}, 1, {{"missing", "1"}, {"too_old", "4"}});
  Expect({"recover"}, 0);
  EXPECT_THAT(NumbersIn(Topic()), ElementsAre(5));
}

TEST_F(ReceiptsTest, AMissingRowNeverRollsACompactedTopicBack) {
  kafka().CreateTopic(Topic(), 1, {{"cleanup.policy", "compact"}});
  walpost().Must({"init", "--create-table"});
  InsertTooLarge(0);
  InsertEvents(1);
  MoveSlotBehindItsBack();
  Expect({"verify", "--repair"}, 1, {{"repaired", "1"}});
  Expect({"recover"}, 0, {{"superseded", "1"}, {"gap_filled", "false"}});
  ExpectError({"run", "--until-caught-up"}, 1, "compacted");
  ExpectError({"verify", "--repair"}, 1, "replay --key key-0");
  walpost().Must({"skip", IdOf(0), "--reason", "a test"});
  CatchUp();
  EXPECT_THAT(NumbersIn(Topic()), ElementsAre(1));
}

TEST_F(ReceiptsTest, AnEventSentToAnotherTopicIsDelivered) {
  Set("delivery.on_undeliverable=quarantine");
  Init();
  InsertEvents(1, 1, "not a topic");
  CatchUp();
  walpost().Must({"quarantine", "retry", IdOf(1), "--to-topic", Topic()});
  CatchUp();
  Expect({"verify"}, 0, {{"delivered", "1"}});
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "1"}});
}

TEST_F(ReceiptsTest, ASkipNamesOneEventOfTheStream) { ExpectAnOrderToNameOneEvent(); }

TEST_F(ReceiptsTest, ASkipNamesOneRowOfAPolledTable) {
  Set("source=poll");
  ExpectAnOrderToNameOneEvent();
}

TEST_F(ReceiptsTest, OneTablesReceiptProvesNothingOfAnothers) {
  InitTwoTables();
  Add("a", 1, 1);
  CatchUp();
  Add("b", 1, 2);
  DropSlotBehindItsBack();
  Expect({"recover"}, 0);
  EXPECT_EQ(NumbersIn(Topic()), OneTo(2));

  const std::string file = walpost().folder().Path("archive.jsonl");
  Expect({"prune", "--older-than", "0s", "--archive-file", file}, 0, {{"removed", "2"}});
  EXPECT_EQ(std::ranges::count(ReadFile(file), '\n'), 2);
}

TEST_F(ReceiptsTest, OneReceiptProvesOneOfTheRowsThatShareAnId) {
  kafka().CreateTopic(Topic(), 1);
  db().Sql("CREATE TABLE outbox (id int, aggregatetype text DEFAULT '" + Unique("order") +
           "', aggregateid text, payload jsonb, created_at timestamptz DEFAULT now(), "
           "PRIMARY KEY (aggregateid, id))");
  walpost().Must({"init"});
  db().Sql(
      "INSERT INTO outbox (id, aggregateid, payload) VALUES (1, 'a', '1'), "
      "(1, 'b', to_jsonb(repeat('x', 1200000)))");
  ExpectError({"run", "--until-caught-up"}, 4, "too large");
  Expect({"verify", "--receipts"}, 0, {{"delivered", "1"}, {"in_flight", "1"}});
  for (const char* removed : {"1", "0"})
    Expect({"prune", "--older-than", "0s"}, 0, {{"removed", removed}});
  EXPECT_EQ(db().Value("SELECT aggregateid FROM outbox"), "b");
}

TEST_F(ReceiptsTest, ARowWithAUniqueIdMayBeEdited) {
  InitTwoTables();
  Add("a", 1, 1);
  CatchUp();
  db().Sql("UPDATE a SET payload = '{}'");
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "1"}});
}

TEST_F(ReceiptsTest, RecoverAsksBeforeItSendsWhatMayBeAnEdit) {
  Set("outbox.columns.created=");
  Init();
  InsertEvents(2);
  CatchUp();
  db().Sql(R"(UPDATE outbox SET payload = '{"n": 0}' WHERE payload ->> 'n' = '1')");
  DropSlotBehindItsBack();
  InsertEvents(1);
  ExpectError({"recover"}, 1, "--unproven");
  Expect({"recover", "--force"}, 0, {{"gap_filled", "false"}});
  EXPECT_EQ(NumbersIn(Topic()), OneTo(3));
}

TEST_F(ReceiptsTest, TheMarkerGivesWayToDdlThatWaitsForItsSnapshot) {
  Init();
  db().Sql("ALTER TABLE outbox ADD sent_at timestamptz");
  Set("outbox.columns.sent=sent_at");
  StartUntil("streaming from");
  db().Sql("SET statement_timeout = '30s'");
  for (int round = 0; round < 150; ++round) {
    InsertEvents(100);
    db().Sql("BEGIN; LOCK outbox; SELECT pg_sleep(0.01); COMMIT");
  }
  EXPECT_TRUE(WaitFor([&] { return db().Number("SELECT count(sent_at) FROM outbox") == Rows(); }));
}

TEST_F(ReceiptsTest, RecoverParksARowBehindItsKeysParkedEvent) {
  Set("delivery.on_undeliverable=quarantine");
  Init();
  InsertTooLarge(0);
  CatchUp();
  DropSlotBehindItsBack();
  InsertEvents(1);
  Expect({"recover"}, 0);
  EXPECT_THAT(NumbersIn(Topic()), ElementsAre());
  kafka().SetTopicConfig(Topic(), {{"max.message.bytes", "5000000"}});
  EXPECT_TRUE(WaitFor([&] {
    walpost().Must({"quarantine", "retry", "--all"});
    CatchUp();
    return db().Number("SELECT count(*) FROM walpost_quarantine") == 0;
  }));
  EXPECT_THAT(NumbersIn(Topic()), ElementsAre(0, 1));
}

TEST_F(ReceiptsTest, RecoverFirstSendsWhatTheOldSlotHolds) {
  Init();
  InsertEvents(1);
  CatchUp();
  InsertEvents(2);
  db().Sql("ALTER TABLE outbox RENAME TO old; CREATE TABLE outbox (LIKE old INCLUDING ALL)");
  db().Sql("ALTER PUBLICATION walpost SET TABLE outbox");
  InsertEvents(1);
  ExpectError({"run", "--until-caught-up"}, 3, "recover");
  Expect({"recover", "--force"}, 0);
  CatchUp();
  EXPECT_EQ(NumbersIn(Topic()), OneTo(4));
}

TEST_F(ReceiptsTest, RecoverMendsAPublicationThatIsYoungerThanItsSlot) {
  kafka().CreateTopic(Topic(), 1);
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")));
  db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {name()});
  InsertEvents(1);
  db().Sql("CREATE PUBLICATION walpost FOR TABLE outbox");
  InsertEvents(1);
  Set("postgres.existing_rows=send");
  // From PostgreSQL 18 on, decoding passes over a publication that is not there yet.
  if (walpost().Call({"run", "--until-caught-up"}).exit_code == 3)
    Expect({"recover", "--force"}, 0);
  CatchUp();
  EXPECT_EQ(NumbersIn(Topic()), OneTo(2));
}

TEST_F(ReceiptsTest, RecoverDoesNotCallAGapWithDeletionsFilled) {
  Init();
  InsertEvents(2);
  CatchUp();
  DropSlotBehindItsBack();
  InsertEvents(2);
  SqlSession(url()).Sql("DELETE FROM outbox WHERE payload ->> 'n' = '3'");
  ExpectError({"recover"}, 1, "--force");
  Expect({"recover", "--force"}, 0, {{"gap_filled", "false"}});
  EXPECT_THAT(NumbersIn(Topic()), ElementsAre(1, 2, 4));
}

TEST_F(ReceiptsTest, AColumnWithoutAZoneIsReadInItsWritersZone) {
  Init();
  db().Sql("ALTER TABLE outbox ALTER created_at TYPE timestamp");
  db().Sql("SET timezone = 'America/Los_Angeles'");
  InsertEvents(3);
  CatchUp();
  ExpectError({"prune", "--older-than", "6h"}, 2, "outbox.created_zone");
  Expect({"prune", "--older-than", "6h", "--set", "outbox.created_zone=America/Los_Angeles"}, 0,
         {{"removed", "0"}});
  db().Sql("ALTER DATABASE " + name() + " SET timezone = 'America/Los_Angeles'");
  Expect({"prune", "--older-than", "6h"}, 0, {{"removed", "0"}});
  Expect({"verify", "--since", "1h"}, 0, {{"rows", "3"}});
}

TEST_F(ReceiptsTest, ABacklogIsNotStampedSoOldThatItExpires) {
  kafka().CreateTopic(Topic(), 1, {{"retention.ms", "3000"}});
  walpost().Must({"init", "--create-table"});
  InsertEvents(1);
  db().Sql("SELECT pg_sleep(2)");
  const int64_t started_ms = db().Number("SELECT (1000 * extract(epoch FROM now()))::bigint");
  CatchUp();
  const KafkaRecord record = kafka().Read(Topic()).at(0);
  EXPECT_GE(record.timestamp_ms, started_ms);
  EXPECT_LT(std::stoll(record.Header("walpost.timestamp").value_or("")), started_ms - 1900);
}

}  // namespace
}  // namespace walpost::test
