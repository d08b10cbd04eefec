// verify, replay, recover and prune where they meet quarantine, polling and several tables.

#include "e2e/history_fixture.h"

namespace walpost::test {
namespace {

class HistoryFeaturesTest : public HistoryFixture {
 protected:
  void Set(const std::string& setting) {
    walpost().flags.insert(walpost().flags.end(), {"--set", setting});
  }
  // Event 1 is delivered. Event 2 is parked for its topic's name, and its row is then mended.
  void ParkSecondEvent() {
    Set("delivery.on_undeliverable=quarantine");
    Init();
    InsertEvents(1);
    InsertEvents(1, 1, "not a topic");
    CatchUp();
    db().Sql("UPDATE outbox SET aggregatetype = $1", {Unique("order")});
  }
  static Args PruneAll() { return {"prune", "--older-than", "0s"}; }
};

TEST_F(HistoryFeaturesTest, AParkedRowStaysAndIsSentOnlyByName) {
  ParkSecondEvent();
  Expect({"verify", "--repair"}, 0, {{"parked", "1"}, {"repaired", "0"}});
  Expect(PruneAll(), 0, {{"removed", "1"}, {"parked", "1"}});
  Expect({"replay", "--all"}, 0, {{"events", "0"}});
  Expect({"replay", "--id", IdOf(2)}, 0, {{"events", "1"}});
  EXPECT_EQ(NumbersIn(Topic()), OneTo(2));
}

TEST_F(HistoryFeaturesTest, ALostQuarantineStopsPruningUntilItIsRecovered) {
  ParkSecondEvent();
  db().Sql("DROP TABLE walpost_quarantine, walpost_quarantine_mark");
  ExpectError(PruneAll(), 3, "quarantine table has lost events");
  Expect({"recover"}, 0, {{"sent", "1"}});
  InsertEvents(1);
  CatchUp();
  EXPECT_EQ(NumbersIn(Topic()), OneTo(3));
}

TEST_F(HistoryFeaturesTest, RecoveryLeavesParkedEventsForTheRelayToRelease) {
  ParkSecondEvent();
  walpost().flags.back() = "delivery.on_undeliverable=halt";
  DropSlotBehindItsBack();
  Expect({"recover"}, 0, {{"sent", "0"}, {"parked", "1"}});
  walpost().Must({"quarantine", "retry", IdOf(2), "--to-topic", Topic()});
  walpost().Start();
  EXPECT_EQ(NumberOf(kafka().Await(Topic(), 2).back()), 2);
}

TEST_F(HistoryFeaturesTest, PruneKeepsTheRowOfAnEventWithoutAnId) {
  Init();
  db().Sql("ALTER TABLE outbox RENAME payload TO body");
  db().Sql("INSERT INTO outbox (aggregatetype, aggregateid, type) VALUES ('a', 'b', 'c')");
  db().Sql("ALTER TABLE outbox RENAME body TO payload");
  Expect(PruneAll(), 0, {{"in_flight", "1"}});
  EXPECT_EQ(Rows(), 1);
}

TEST_F(HistoryFeaturesTest, PruneKeepsOffATableThatWasNeverRelayed) {
  db().Sql("CREATE PUBLICATION walpost FOR ALL TABLES");
  Init();
  db().Sql("CREATE TABLE other (LIKE outbox INCLUDING ALL)");
  db().Sql("INSERT INTO other (aggregatetype, aggregateid, type) VALUES ('a', 'b', 'c')");
  CatchUp();
  Expect({"prune", "--older-than", "0s", "--table", "other"}, 0, {{"without_receipt", "1"}});
  EXPECT_EQ(db().Number("SELECT count(*) FROM other"), 1);
}

TEST_F(HistoryFeaturesTest, RecoveryTellsApartTwoTablesThatCountIdsAlike) {
  for (const std::string table : {"a", "b"}) {
    db().Sql("CREATE TABLE " + table + " (id bigserial, aggregatetype text DEFAULT '" +
             Unique("order") + "', aggregateid text DEFAULT '" + table + "', payload jsonb)");
  }
  Set("outbox.tables=a,b");
  Set("delivery.guarantee=exactly_once");
  kafka().CreateTopic(Topic(), 1);
  walpost().Must({"init"});
  db().Sql(R"(INSERT INTO a (payload) VALUES ('{"n": 1}'))");
  db().Sql(R"(INSERT INTO b (payload) VALUES ('{"n": 2}'))");
  CatchUp();
  db().Sql(R"(INSERT INTO a (payload) VALUES ('{"n": 3}'))");
  MoveSlotBehindItsBack();
  db().Sql(R"(INSERT INTO b (payload) VALUES ('{"n": 4}'))");
  Expect({"recover"}, 0, {{"sent", "1"}, {"in_flight", "1"}});
  CatchUp();
  EXPECT_EQ(NumbersIn(Topic()), OneTo(4));
}

TEST_F(HistoryFeaturesTest, OneBadRowDoesNotHoldUpARepair) {
  Init();
  InsertEvents(1, 1, "not a topic");
  InsertEvents(1);
  walpost().Must({"slot", "advance", "--force"});
  Expect({"verify", "--repair"}, 1, {{"missing", "2"}, {"repaired", "1"}});
}

TEST_F(HistoryFeaturesTest, ForAPollerMarkedMeansDelivered) {
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")) + ReadFile(SourcePath("sql/sent_marker.sql")));
  kafka().CreateTopic(Topic(), 1);
  walpost().Must({"init", "--set", "source=poll"});
  InsertEvents(3);
  CatchUp();
  InsertEvents(3);
  db().Sql("UPDATE outbox SET sent_at = now() WHERE id = $1", {IdOf(4)});
  Expect({"verify", "--repair"}, 0, {{"delivered", "3"}, {"repaired", "1"}, {"in_flight", "2"}});
  Expect({"trace", IdOf(6)}, 1, {{"state", "in_flight"}});
  Expect(PruneAll(), 0, {{"removed", "4"}, {"in_flight", "2"}});
  CatchUp();
  EXPECT_EQ(NumbersIn(Topic()), OneTo(6));
}

}  // namespace
}  // namespace walpost::test
