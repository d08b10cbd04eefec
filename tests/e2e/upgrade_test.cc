// What walpost 0.1.0 stored still opens and works. tests/stored/0.1.0 has the files.
#include <gmock/gmock.h>

#include "e2e/history_fixture.h"
#include "e2e/upgrade/stored.h"
#include "walpost/checkpoint.pb.h"

namespace walpost::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// The commit LSN and time of the slot's first transaction, from its Begin message.
constexpr char kFirstCommit[] = R"(
  SELECT ('x' || encode(substring(data FROM 2 FOR 8), 'hex'))::bit(64)::bigint,
         ('x' || encode(substring(data FROM 10 FOR 8), 'hex'))::bit(64)::bigint + 946684800000000
  FROM pg_logical_slot_peek_binary_changes($1, NULL, NULL, 'proto_version', '1',
                                           'publication_names', 'walpost')
  WHERE get_byte(data, 0) = ascii('B') LIMIT 1)";

class UpgradeTest : public HistoryFixture {
 protected:
  // Where the stored rows lie, as the checkpoint sees them.
  enum class Place { kBeforeSlot, kBeforeCheckpoint, kAfterCheckpoint };

  void TearDown() override {
    HistoryFixture::TearDown();
    DeleteTopic();
  }

  // Puts the scene's database and topics on the test's servers.
  void Load(const std::string& scene, Place place = Place::kBeforeCheckpoint) {
    scene_ = scene;
    for (const std::string& flag : StoredFlags(scene)) walpost().flags.push_back(flag);
    walpost().folder().Write("keys.json", File("keys.json"));
    std::vector<KafkaRecord> control = ParseRecords(File("checkpoints.tsv"), checkpoint_topic());
    for (const KafkaRecord& record : control) PassInWal(Parse(record).checkpoint().position());

    db().Sql(File("schema.sql"));
    if (place == Place::kBeforeSlot) db().Sql(File("rows.sql"));
    db().Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {name()});
    if (place == Place::kBeforeCheckpoint) db().Sql(File("rows.sql"));
    for (KafkaRecord& record : control) Transplant(record, place);
    if (place == Place::kAfterCheckpoint) db().Sql(File("rows.sql"));

    kafka().CreateTopic(checkpoint_topic(), 1, {{"cleanup.policy", "compact"}});
    kafka().Produce(control);
    DeleteTopic();
    kafka().CreateTopic(topic(), 1, {{"max.message.bytes", kStoredSizeLimit}});
    // One at a time, since a batch could pass the topic's limit.
    for (const KafkaRecord& record : Events()) kafka().Produce({record});
  }

  std::string File(const std::string& file) const {
    return ReadFile(SourcePath("tests/stored/0.1.0/" + scene_ + "/" + file));
  }
  std::string topic() const { return StoredTopic(scene_); }
  std::vector<KafkaRecord> Events() const { return ParseRecords(File("events.tsv"), topic()); }

  void Insert(int number) {
    db().Sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) "
        "VALUES ($1, 'k', 'Happened', jsonb_build_object('n', $2::int))",
        {"stored_" + scene_, std::to_string(number)});
  }

  // The record is the row with this number, byte for byte.
  void ExpectIsRow(const KafkaRecord& record, int number) {
    EXPECT_THAT(db().Sql("SELECT id, aggregateid, payload FROM outbox WHERE payload ->> 'n' = $1",
                         {std::to_string(number)}),
                ElementsAre(ElementsAre(record.Header("id").value_or(""), record.key.value_or(""),
                                        record.value.value_or(""))));
  }

  void ExpectDecrypts(const std::string& scene) {
    Load(scene);
    for (const KafkaRecord& record : Events())
      ASSERT_THAT(record.value.value(), testing::Not(HasSubstr(R"("4111")")));
    Expect({"verify"}, 0, {{"delivered", "2"}, {"different", "0"}});
    walpost().Must({"inbox", "--topic", topic(), "--create-table", "--until-caught-up"});
    EXPECT_EQ(db().Sql("SELECT id, payload FROM inbox ORDER BY position"),
              db().Sql("SELECT id, payload FROM outbox ORDER BY id"));
  }

 private:
  static ControlRecord Parse(const KafkaRecord& record) {
    ControlRecord control;
    EXPECT_TRUE(control.ParseFromString(record.value.value_or("")));
    return control;
  }

  uint64_t WalPosition() { return db().Number("SELECT pg_current_wal_flush_lsn() - '0/0'"); }

  // The LSNs in the quarantine tables must lie in this server's past.
  void PassInWal(uint64_t position) {
    while (WalPosition() <= position)
      db().Sql("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()");
  }

  // Changes only what names the record's server, a place in its WAL, or a time.
  void Transplant(KafkaRecord& record, Place place) {
    ControlRecord control = Parse(record);
    const int64_t table = db().Number("SELECT 'outbox'::regclass::oid");
    if (const std::string prefix = "walpost.v1.older-rows.";
        control.skip().event_id().starts_with(prefix)) {
      control.mutable_skip()->set_event_id(prefix + std::to_string(table));
      control.mutable_skip()->set_reason(db().Value("SELECT pg_current_xact_id()"));
      record.key = std::string(kStoredRelay) + "/skip/" + control.skip().event_id();
    } else if (control.has_checkpoint()) {
      Checkpoint& checkpoint = *control.mutable_checkpoint();
      Origin& origin = *checkpoint.mutable_origin();
      origin.set_system_id(db().Number("SELECT system_identifier FROM pg_control_system()"));
      origin.set_database(name());
      origin.set_slot(name());
      origin.set_publication_oid(db().Number("SELECT oid FROM pg_publication"));
      origin.mutable_tables(0)->set_table_oid(table);
      origin.mutable_tables(0)->set_membership_oid(
          db().Number("SELECT oid FROM pg_publication_rel"));
      checkpoint.set_position(WalPosition());
      if (place == Place::kBeforeCheckpoint && checkpoint.has_last_delivered()) {
        const Args commit = db().Sql(kFirstCommit, {name()}).at(0);
        checkpoint.mutable_last_delivered()->set_commit_lsn(std::stoull(commit[0]));
        checkpoint.mutable_last_delivered()->set_commit_time_us(std::stoll(commit[1]));
      }
    } else if (control.has_skip()) {
      // An order is younger than its event.
      control.set_written_at_ms(db().Number("SELECT (1000 * extract(epoch FROM now()))::bigint"));
    } else {
      return;
    }
    record.value = control.SerializeAsString();
  }

  void DeleteTopic() {
    if (!kafka().EndOffsets(topic()).empty()) kafka().DeleteTopics({topic()});
  }

  std::string scene_;
};

// The slot still holds the three stored events, so only the checkpoint keeps them from repeating.
TEST_F(UpgradeTest, CarriesOnFromACheckpoint) {
  Load("delivered");
  Insert(4);
  CatchUp();
  EXPECT_EQ(NumbersIn(topic()), OneTo(4));
  Expect({"verify"}, 0, {{"delivered", "4"}});
  Expect({"prune", "--older-than", "0s"}, 0, {{"removed", "4"}});
}

TEST_F(UpgradeTest, ReleasesParkedEventsWholeAndInOrder) {
  Load("parked");
  Insert(5);
  CatchUp();
  EXPECT_THAT(NumbersIn(topic()), ElementsAre(1));
  Expect({"quarantine", "list"}, 0, {{"total", "4"}, {"with_problem", "2"}});

  kafka().SetTopicConfig(topic(), {{"max.message.bytes", "1000000"}});
  kafka().CreateTopic(Topic(), 1);
  walpost().Must({"quarantine", "retry", IdOf(2)});
  walpost().Must({"quarantine", "retry", IdOf(4), "--to-topic", Topic()});
  walpost().Start();
  const std::vector<KafkaRecord> released = kafka().Await(topic(), 4);
  ASSERT_THAT(NumbersIn(topic()), ElementsAre(1, 2, 3, 5));
  for (const KafkaRecord& record : released) ExpectIsRow(record, NumberOf(record));
  ExpectIsRow(kafka().Await(Topic(), 1).at(0), 4);
  EXPECT_TRUE(WaitFor([&] { return db().Sql("SELECT FROM walpost_quarantine").empty(); }));
}

TEST_F(UpgradeTest, ObeysAPauseAndASkip) {
  Load("orders", Place::kAfterCheckpoint);
  StartUntil("paused");
  EXPECT_THAT(Expect({"status"}, 1).out, HasSubstr("broker maintenance"));
  EXPECT_THAT(NumbersIn(topic()), IsEmpty());

  walpost().Must({"resume"});
  walpost().Must({"drain"});
  EXPECT_THAT(NumbersIn(topic()), ElementsAre(2));
  Expect({"verify"}, 0, {{"delivered", "1"}, {"skipped", "1"}});
}

TEST_F(UpgradeTest, LeavesTheRowsThatInitLeft) {
  Load("left", Place::kBeforeSlot);
  Insert(3);
  CatchUp();
  EXPECT_THAT(NumbersIn(topic()), ElementsAre(3));
  EXPECT_EQ(db().Sql("SELECT payload ->> 'n' FROM outbox WHERE sent_at IS NOT NULL"),
            SqlRows{{"3"}});
}

TEST_F(UpgradeTest, AddsToArchives) {
  Load("archives");
  const std::string old_line = File("archive.jsonl");
  walpost().folder().Write("archive.jsonl", old_line);
  CatchUp();
  Expect({"prune", "--older-than", "0s", "--archive-file", "archive.jsonl"}, 0,
         {{"archived", "1"}});
  const std::string file = walpost().folder().Read("archive.jsonl");
  ASSERT_THAT(file, StartsWith(old_line));
  // A reader of the old line finds each of its fields in the new one.
  EXPECT_TRUE(db().Holds(
      "SELECT $2::jsonb ?& ARRAY(SELECT jsonb_object_keys($1)) AND $2 #>> '{payload,n}' = '3'",
      {old_line, file.substr(old_line.size())}));

  Insert(4);
  CatchUp();
  Expect({"prune", "--older-than", "0s", "--archive-table", "archive"}, 0, {{"archived", "1"}});
  EXPECT_EQ(db().Sql("SELECT payload ->> 'n' FROM archive ORDER BY 1"), (SqlRows{{"2"}, {"4"}}));
}

TEST_F(UpgradeTest, AnInboxReadsOnFromItsOffsetAndKnowsItsEvents) {
  Load("inbox");
  const std::vector<KafkaRecord> stored = Events();
  // As pruning would. Only the stored offset keeps this event from coming back.
  db().Sql("DELETE FROM inbox WHERE position = 1");
  kafka().Produce({stored.at(1)});
  Insert(4);
  CatchUp();
  walpost().Must({"inbox", "--topic", topic(), "--until-caught-up"});
  EXPECT_EQ(db().Sql("SELECT payload::jsonb ->> 'n', processed_at IS NULL FROM inbox "
                     "ORDER BY position"),
            (SqlRows{{"2", "f"}, {"3", "t"}, {"4", "t"}}));
  EXPECT_FALSE(db().Holds("SELECT inbox_claim($1, $2::text)", {topic(), IdOf(2)}));
}

TEST_F(UpgradeTest, DecryptsWholePayloads) { ExpectDecrypts("encrypted_whole"); }

TEST_F(UpgradeTest, DecryptsFields) { ExpectDecrypts("encrypted_fields"); }

}  // namespace
}  // namespace walpost::test
