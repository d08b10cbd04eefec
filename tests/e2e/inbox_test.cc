#include "e2e/fixture.h"

namespace walpost::test {
namespace {

class InboxTest : public EndToEndTest {
 protected:
  KafkaRecord Event(const std::string& id, const std::string& payload) {
    return {.topic = Topic(), .key = "k", .value = payload, .headers = {{"id", id}}};
  }
  Args Command(Args more = {"--until-caught-up"}) {
    more.insert(more.begin(), {"inbox", "--topic", Topic(), "--create-table"});
    return more;
  }
  void ExpectFailure(const Args& args, int exit_code, const std::string& words) {
    const Outcome outcome = walpost().Call(args);
    EXPECT_EQ(outcome.exit_code, exit_code) << outcome;
    EXPECT_NE(outcome.err.find(words), std::string::npos) << outcome;
  }
  int64_t Stored() { return db().Number("SELECT count(*) FROM inbox"); }
  void Send(const std::string& prefix, int count) {
    std::vector<KafkaRecord> records;
    for (int n = 0; n < count; ++n) records.push_back(Event(prefix + std::to_string(n), "{}"));
    kafka().Produce(records);
  }
  // With a client of its own, since librdkafka keeps what it knew of an earlier topic of that name.
  void MakeTopic() { KafkaClient(kafka().address()).CreateTopic(Topic(), 1); }
  // The new topic has outgrown the old one.
  void MakeTopicAnew() {
    KafkaClient(kafka().address()).DeleteTopics({Topic()});
    MakeTopic();
    Send("new", 15);
  }
  void WriteKey(char fill) {
    walpost().folder().Write("keys.json",
                             R"({"kty":"oct","kid":"a","k":")" + std::string(42, fill) + R"(A"})");
  }
};

TEST_F(InboxTest, HoldsEachEventOnceAndInOrderThroughDuplicatesAndKills) {
  constexpr int kEvents = 9000;
  db().Sql(ReadFile(SourcePath("sql/inbox.sql")));
  kafka().CreateTopic(Topic(), 3);
  std::vector<KafkaRecord> records;
  for (int n = 1; n <= kEvents; ++n) {
    for (const int number : {n, (n + 1) / 2}) {
      records.push_back(Event(std::to_string(number), std::to_string(number)));
      records.back().key = std::to_string(number % 11);
    }
  }
  kafka().Produce(records);

  // The first dies between writing its rows and its offsets, the second once it has stored some.
  SqlSession blocker(url());
  blocker.Sql("BEGIN; LOCK inbox_offsets IN SHARE MODE");
  Process& first = walpost().Start(Command({}));
  ASSERT_TRUE(WaitFor([&] {
    return db().Holds(
        "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'inbox_offsets'::regclass "
        "AND NOT granted");
  }));
  first.Kill();
  blocker.Sql("ROLLBACK");
  EXPECT_EQ(Stored(), 0);
  Process& second = walpost().Start(Command({}));
  ASSERT_TRUE(WaitFor([&] { return Stored() > 0; }));
  second.Kill();
  walpost().Must(Command());

  EXPECT_EQ(Stored(), kEvents);
  EXPECT_TRUE(db().Holds(
      "SELECT bool_and(payload = id AND id::int > before) FROM (SELECT *, lag(id::int, 1, 0) OVER "
      "(PARTITION BY key ORDER BY position) AS before FROM inbox) i"));

  db().Sql(
      "UPDATE inbox SET received_at = now() - interval '9 days', processed_at = CASE WHEN id::int "
      "<= 6000 THEN now() - interval '8 days' WHEN id::int <= 7000 THEN now() END");
  walpost().Must(Command({"--until-caught-up", "--prune-after", "7d"}));
  EXPECT_EQ(Stored(), kEvents - 6000);
}

TEST_F(InboxTest, HaltsOnARecordThatItCannotTrustAndLosesNothing) {
  kafka().CreateTopic(Topic(), 1);
  KafkaRecord nameless = Event("", "x");
  nameless.headers.clear();
  kafka().Produce({Event("1", R"(a "\ {b})"), nameless, Event("2", std::string("\0\xff", 2)),
                   Event("1", "other"), Event("3", "NULL")});
  ExpectFailure(Command(), 4, Topic() + ":0:1: it has no id");
  EXPECT_EQ(Stored(), 1);
  ExpectFailure(Command({"--until-caught-up", "--skip", Topic() + ":0:1"}), 4, "another payload");
  EXPECT_EQ(Stored(), 2);
  walpost().Must(Command({"--until-caught-up", "--skip", Topic() + ":0:3"}));
  EXPECT_EQ(db().Sql("SELECT coalesce(payload, payload_bytes::text, '-') FROM inbox "
                     "ORDER BY position"),
            (SqlRows{{R"(a "\ {b})"}, {R"(\x00ff)"}, {"NULL"}}));

  db().Sql("UPDATE inbox_offsets SET next_offset = 99");
  ExpectFailure(Command(), 3, "no longer holds offset 99");
}

TEST_F(InboxTest, NeverReadsANewTopicFromTheOldOnesOffset) {
  MakeTopic();
  Send("old", 10);
  walpost().Must(Command());
  MakeTopicAnew();
  ExpectFailure(Command(), 3, "is not the one that the inbox was reading");
  EXPECT_EQ(Stored(), 10);
  db().Sql("DELETE FROM inbox_offsets WHERE topic = $1", {Topic()});
  walpost().Must(Command());
  walpost().Must(Command());
  EXPECT_EQ(Stored(), 25);
}

TEST_F(InboxTest, NoticesATopicThatIsMadeAnewWhileItRuns) {
  db().Sql(ReadFile(SourcePath("sql/inbox.sql")));
  MakeTopic();
  Process& inbox = walpost().Start(Command({}));
  Send("old", 10);
  ASSERT_TRUE(WaitFor([&] { return Stored() == 10; }));
  inbox.Freeze();
  MakeTopicAnew();
  inbox.Thaw();
  const Outcome outcome = inbox.Wait();
  EXPECT_EQ(outcome.exit_code, 3) << outcome;
  EXPECT_EQ(Stored(), 10);
}

TEST_F(InboxTest, AddsTopicIdsToTablesThatHaveNone) {
  MakeTopic();
  Send("old", 10);
  walpost().Must(Command());
  const SqlRows offsets = db().Sql("SELECT * FROM inbox_offsets");
  db().Sql("ALTER TABLE inbox_offsets DROP COLUMN topic_id");
  EXPECT_NE(walpost().Must(Command()).out.find("stored: 0; duplicates: 0"), std::string::npos);
  EXPECT_EQ(db().Sql("SELECT * FROM inbox_offsets"), offsets);

  // A topic that was replaced before the upgrade must not have its id adopted.
  db().Sql("ALTER TABLE inbox_offsets DROP COLUMN topic_id");
  MakeTopicAnew();
  ExpectFailure(Command(), 3, "Offset 9 of partition 0 holds another event");
  EXPECT_EQ(db().Number("SELECT count(topic_id) FROM inbox_offsets"), 0);
}

TEST_F(InboxTest, WorksForARoleThatMayNotAddTheColumn) {
  db().Sql(ReadFile(SourcePath("sql/inbox.sql")));
  db().Sql("ALTER TABLE inbox_offsets DROP COLUMN topic_id; CREATE ROLE " + name() +
           " LOGIN; GRANT SELECT, INSERT, UPDATE ON inbox, inbox_offsets TO " + name());
  const Args command = Command({"--until-caught-up", "--postgres", postgres().Url(name(), name())});
  MakeTopic();
  Send("old", 5);
  EXPECT_NE(walpost().Must(command).err.find("ADD COLUMN topic_id"), std::string::npos);
  Send("more", 5);
  walpost().Must(command);
  MakeTopicAnew();
  ExpectFailure(command, 3, "is not the one that the inbox was reading");
  EXPECT_EQ(Stored(), 10);
}

TEST_F(InboxTest, ClaimsAnIdOncePerCommittedTransaction) {
  db().Sql(ReadFile(SourcePath("sql/inbox.sql")));
  for (const char* id : {"7", "8::bigint", "'5f0c1c1e-52a3-4a53-8f3b-0d5a6f0e9a11'::uuid"}) {
    const std::string claim = std::string("SELECT inbox_claim('t', ") + id + ")";
    db().Sql("BEGIN; " + claim + "; ROLLBACK");
    EXPECT_TRUE(db().Holds(claim));
    EXPECT_FALSE(db().Holds(claim));
  }
}

TEST_F(InboxTest, ReadsEncryptedCloudEventsFromTheRelay) {
  const Args decrypting = Command({"--until-caught-up", "--set", "encryption.key_file=keys.json"});
  const Args relay = {"run",   "--until-caught-up",
                      "--set", "outbox.envelope=cloudevents",
                      "--set", "encryption.key_file=keys.json"};
  walpost().Must({"init", "--create-table"});
  kafka().CreateTopic(Topic(), 1);
  InsertEvents(20, 3);
  WriteKey('B');
  walpost().Must(relay);
  std::vector<KafkaRecord> records = kafka().Read(Topic());
  ASSERT_EQ(records.size(), 20);
  for (const KafkaRecord& record : records)
    EXPECT_TRUE(record.value.value_or("").starts_with("eyJ"));

  ExpectFailure(Command(), 4, "encryption.key_file");
  WriteKey('C');
  ExpectFailure(decrypting, 4, "decrypt");
  WriteKey('B');
  KafkaRecord tampered = records[0];
  std::string token = tampered.value.value_or("");
  char& byte = token[token.rfind('.') - 3];
  byte = byte == 'A' ? 'B' : 'A';
  tampered.value = token;
  kafka().Produce({records[0], tampered});
  ExpectFailure(decrypting, 4, Topic() + ":0:21");
  EXPECT_EQ(Stored(), 20);
  EXPECT_EQ(db().Number("SELECT count(*) FROM inbox i JOIN outbox o ON o.id::text = i.id AND "
                        "o.payload = i.payload::jsonb AND o.type = i.headers ->> 'ce_type' AND "
                        "i.source = '/public/outbox'"),
            20);
}

// The example checks its own books.
TEST(SagaTest, EndsInTheRightStateThroughKills) {
  const Outcome saga =
      RunCommand({SourcePath("examples/saga/run")},
                 {.environment = {{"WALPOST", Walpost::Binary()}}}, kFetchPatience);
  EXPECT_EQ(saga.exit_code, 0) << saga;
  EXPECT_NE(saga.out.find("8 cancelled, 12 completed, 10 declined"), std::string::npos) << saga;
}

}  // namespace
}  // namespace walpost::test
