// Rows that the slot does not carry, and changes that are not the outbox's.

#include <gmock/gmock.h>

#include "e2e/history_fixture.h"

namespace walpost::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CoverageTest : public HistoryFixture {
 protected:
  // Creates a table whose rows need no more than a payload.
  void Create(const std::string& table, const std::string& rest = "") {
    db().Sql("CREATE TABLE " + table + " (id uuid NOT NULL DEFAULT gen_random_uuid(), " +
             "aggregatetype text DEFAULT '" + Unique("order") +
             "', aggregateid text DEFAULT 'k', part int DEFAULT 0, payload jsonb, "
             "created_at timestamptz DEFAULT clock_timestamp()) " +
             rest);
  }
  void CreateOutbox(bool partitioned) {
    kafka().CreateTopic(Topic(), 1);
    Create("outbox", partitioned ? "PARTITION BY LIST (part)" : "");
    if (partitioned) db().Sql("CREATE TABLE p0 PARTITION OF outbox FOR VALUES IN (0)");
  }
  void Add(const std::string& table, int number, int part = 0) {
    db().Sql(
        "INSERT INTO " + table + " (part, payload) VALUES ($1, jsonb_build_object('n', $2::int))",
        {std::to_string(part), std::to_string(number)});
  }
  void ExpectProven(int events) {
    EXPECT_EQ(NumbersIn(Topic()), OneTo(events));
    Expect({"verify"}, 0, {{"delivered", std::to_string(events)}});
  }
};

TEST_F(CoverageTest, ANewChildIsPublishedAndItsRowsAreSent) {
  CreateOutbox(false);
  walpost().Must({"init"});
  StartUntil("streaming from");
  Add("outbox", 1);
  db().Sql("BEGIN; CREATE TABLE chunk () INHERITS (outbox)");
  Add("chunk", 2);
  db().Sql("COMMIT");
  walpost().Must({"drain"});
  Add("chunk", 3);
  walpost().Must({"drain"});
  ExpectProven(3);
}

TEST_F(CoverageTest, AnUnloggedPartIsReportedUntilItsRowsCanBeSent) {
  CreateOutbox(true);
  walpost().Must({"init"});
  Process& relay = StartUntil("streaming from");
  db().Sql("CREATE UNLOGGED TABLE p1 PARTITION OF outbox FOR VALUES IN (1)");
  Add("outbox", 1, 1);
  ExpectError({"drain"}, 1, "SET LOGGED");
  EXPECT_THAT(Expect({"status"}, 1).out, HasSubstr("public.p1"));
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "0"}, {"without_receipt", "1"}});

  relay.Terminate();
  ExpectError({"run", "--until-caught-up"}, 1, "is unlogged");
  db().Sql("ALTER TABLE p1 SET LOGGED");
  CatchUp();
  ExpectProven(1);
}

TEST_F(CoverageTest, ATableAttachedWithRowsIsSent) {
  CreateOutbox(true);
  walpost().Must({"init"});
  CatchUp();
  Create("p1");
  Add("p1", 1, 1);
  db().Sql("ALTER TABLE outbox ATTACH PARTITION p1 FOR VALUES IN (1)");
  Add("outbox", 2, 1);
  CatchUp();
  ExpectProven(2);
}

TEST_F(CoverageTest, RowsHiddenWhileNoRelayRanAreSentInTheirPlace) {
  CreateOutbox(false);
  walpost().Must({"init"});
  Add("outbox", 1);
  CatchUp();
  Add("outbox", 2);
  db().Sql("ALTER PUBLICATION walpost SET (publish = 'update')");
  Add("outbox", 3);
  db().Sql("ALTER PUBLICATION walpost SET (publish = 'insert')");
  Add("outbox", 4);
  CatchUp();
  ExpectProven(4);
}

TEST_F(CoverageTest, RowsOlderThanADbasSlotAreAskedAbout) {
  CreateOutbox(false);
  Add("outbox", 1);
  db().Sql("CREATE PUBLICATION walpost FOR TABLE outbox");
  db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {name()});
  Add("outbox", 2);
  ExpectError({"init"}, 2, "--existing");
  walpost().Must({"init", "--existing", "send"});
  CatchUp();
  ExpectProven(2);
}

TEST_F(CoverageTest, ATableAddedToARunningSlotSendsItsRows) {
  CreateOutbox(false);
  walpost().Must({"init", "--table", "outbox"});
  CatchUp();
  Create("second");
  Add("second", 1);
  walpost().flags.insert(walpost().flags.end(), {"--table", "outbox", "--table", "second"});
  walpost().Must({"init", "--existing", "send"});
  Add("second", 2);
  CatchUp();
  ExpectProven(2);
}

TEST_F(CoverageTest, ADetachedPartitionsEventsAreSent) {
  CreateOutbox(true);
  db().Sql("CREATE PUBLICATION walpost FOR ALL TABLES");
  walpost().Must({"init"});
  Add("outbox", 1);
  db().Sql("ALTER TABLE outbox DETACH PARTITION p0");
  Add("p0", 99);
  CatchUp();
  EXPECT_THAT(NumbersIn(Topic()), ElementsAre(1));
}

TEST_F(CoverageTest, ATableThatIsGoneAndWasNeverRecordedWaitsForADecision) {
  CreateOutbox(true);
  db().Sql("CREATE PUBLICATION walpost FOR ALL TABLES");
  walpost().Must({"init"});
  Create("scratch");
  Add("scratch", 99);
  db().Sql("CREATE TABLE p1 PARTITION OF outbox FOR VALUES IN (1)");
  Add("outbox", 1, 1);
  const std::string scratch = db().Value("SELECT 'scratch'::regclass::oid");
  const std::string part = db().Value("SELECT 'p1'::regclass::oid");
  db().Sql("DROP TABLE scratch, p1");
  Add("outbox", 2);

  ExpectError({"run", "--until-caught-up"}, 4, "decide " + scratch);
  walpost().Must({"decide", scratch, "other"});
  ExpectError({"run", "--until-caught-up"}, 4, "decide " + part);
  walpost().Must({"decide", part, "outbox"});
  CatchUp();
  EXPECT_EQ(NumbersIn(Topic()), OneTo(2));
}

TEST_F(CoverageTest, AnUndecidedChangeHidesNoMissingRow) {
  CreateOutbox(true);
  db().Sql("CREATE PUBLICATION walpost FOR ALL TABLES");
  walpost().Must({"init"});
  Add("outbox", 1);
  MoveSlotBehindItsBack();
  Create("scratch");
  Add("scratch", 99);
  db().Sql("DROP TABLE scratch");
  Expect({"verify"}, 1, {{"missing", "1"}});
  Expect({"recover"}, 0, {{"sent", "1"}});
}

TEST_F(CoverageTest, AnEventWithoutAnIdHidesNoMissingRow) {
  CreateOutbox(false);
  db().Sql("ALTER TABLE outbox ALTER id DROP NOT NULL");
  walpost().Must({"init"});
  Add("outbox", 1);
  MoveSlotBehindItsBack();
  db().Sql("INSERT INTO outbox (id) VALUES (NULL)");
  Expect({"verify"}, 1, {{"missing", "1"}, {"in_flight", "1"}});
}

TEST_F(CoverageTest, InsertsFromBeforeATableWasAttachedWaitForADecision) {
  CreateOutbox(true);
  db().Sql("CREATE PUBLICATION walpost FOR ALL TABLES");
  walpost().Must({"init"});
  Create("staging");
  Add("staging", 1, 1);
  Add("staging", 99, 1);
  db().Sql(
      "ALTER TABLE staging REPLICA IDENTITY FULL; DELETE FROM staging WHERE payload ->> 'n' = "
      "'99'");
  db().Sql("ALTER TABLE outbox ATTACH PARTITION staging FOR VALUES IN (1)");
  const std::string oid = db().Value("SELECT 'staging'::regclass::oid");
  ExpectError({"run", "--until-caught-up"}, 4, "decide " + oid);
  walpost().Must({"decide", oid, "other"});
  Add("outbox", 2, 1);
  CatchUp();
  ExpectProven(2);
}

TEST_F(CoverageTest, RowsThatWaitedForAPublicationGoFirst) {
  CreateOutbox(false);
  walpost().Must({"init"});
  Process& relay =
      StartUntil("streaming from", {"run", "--set", "postgres.create_publication=false"});
  db().Sql("CREATE TABLE chunk () INHERITS (outbox)");
  Add("chunk", 1);
  AwaitLog(relay, "is not published");
  db().Sql("ALTER PUBLICATION walpost ADD TABLE ONLY chunk");
  Add("chunk", 2);
  kafka().Await(Topic(), 2);
  EXPECT_EQ(NumbersIn(Topic()), OneTo(2));
}

TEST_F(CoverageTest, RowsFoundDuringAPauseKeepTheirPlace) {
  CreateOutbox(true);
  walpost().Must({"init"});
  StartUntil("streaming from");
  walpost().Must({"pause", "--reason", "a test"});
  Create("p1");
  Add("p1", 1, 1);
  db().Sql("ALTER TABLE outbox ATTACH PARTITION p1 FOR VALUES IN (1)");
  Add("outbox", 2, 1);
  db().Sql("SELECT pg_sleep(3)");  // The relay looks once a second.
  walpost().Must({"resume"});
  walpost().Must({"drain"});
  ExpectProven(2);
}

TEST_F(CoverageTest, ALostCheckpointMakesNoRowOlderThanTheSlot) {
  CreateOutbox(false);
  walpost().flags.insert(walpost().flags.end(), {"--set", "postgres.existing_rows=skip"});
  walpost().Must({"init"});
  Add("outbox", 1);
  CatchUp();
  kafka().DeleteTopics({checkpoint_topic()});
  Add("outbox", 2);
  MoveSlotBehindItsBack();
  CatchUp();
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "1"}, {"without_receipt", "1"}});
}

TEST_F(CoverageTest, AChildsOwnFilterAndColumnsAreRespected) {
  PostgresServer server({.min_version = 15});
  Use(server);
  CreateOutbox(false);
  db().Sql(
      "CREATE TABLE chunk (note text) INHERITS (outbox); CREATE PUBLICATION walpost FOR TABLE "
      "ONLY outbox, ONLY chunk WHERE (part = 0) WITH (publish = 'insert')");
  walpost().Must({"init"});
  Add("chunk", 1);
  Add("chunk", 99, 1);
  db().Sql("GRANT SELECT ON chunk TO PUBLIC");
  CatchUp();
  ExpectProven(1);
  ExpectError({"prune", "--older-than", "0s", "--archive-file", "archive.jsonl"}, 1, "note");
  EXPECT_EQ(Rows(), 2);
}

TEST_F(CoverageTest, RecoverSeesThatAPartMadeInTheGapWasTruncated) {
  CreateOutbox(true);
  walpost().Must({"init"});
  DropSlotBehindItsBack();
  db().Sql("CREATE TABLE p1 PARTITION OF outbox FOR VALUES IN (1)");
  Add("outbox", 1, 1);
  db().Sql("TRUNCATE p1");
  ExpectError({"recover"}, 1, "truncated");
}

TEST_F(CoverageTest, AMarkerThatWouldMoveItsRowIsRefused) {
  db().Sql(
      "CREATE TABLE outbox (id uuid, aggregatetype text, aggregateid text, payload jsonb, "
      "sent boolean DEFAULT false) PARTITION BY LIST (sent)");
  ExpectError({"init", "--set", "outbox.columns.sent=sent"}, 2, "partition");
}

}  // namespace
}  // namespace walpost::test
