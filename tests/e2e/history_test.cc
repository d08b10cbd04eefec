// verify, trace and replay.

#include <set>

#include "e2e/history_fixture.h"

namespace walpost::test {
namespace {

using HistoryTest = HistoryFixture;

TEST_F(HistoryTest, VerifyTellsMissingFromDifferentRepeatedAndInFlight) {
  Init(3);
  InsertEvents(20, 5);
  CatchUp();
  Expect({"verify"}, 0, {{"rows", "20"}, {"delivered", "20"}});

  InsertEvents(300, 5);
  walpost().Must({"slot", "advance", "--force"});
  InsertEvents(4, 5);
  db().Sql(R"(UPDATE outbox SET payload = payload || '{"x": 1}' WHERE payload ->> 'n' = '1')");
  const KafkaRecord twice = kafka().Read(Topic()).back();
  kafka().Produce({twice});
  Expect({"verify"}, 1,
         {{"missing", "300"}, {"different", "1"}, {"repeated", "1"}, {"in_flight", "4"}});
  Expect({"trace", IdOf(21)}, 1, {{"state", "missing"}});
  Expect({"trace", IdOf(324)}, 1, {{"state", "in_flight"}});
  Expect({"trace", IdOf(1)}, 0, {{"different", "true"}});

  db().Sql("UPDATE outbox SET payload = payload - 'x' WHERE payload ? 'x'");
  KillWhileSending({"verify", "--repair"});
  Expect({"verify", "--repair"}, 0, {{"in_flight", "4"}});
  CatchUp();
  const std::vector<int> numbers = NumbersIn(Topic());
  EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), 324);
  EXPECT_EQ(numbers.size(), 325);
}

TEST_F(HistoryTest, VerifyPassesBesideTrafficWhateverTheEncoding) {
  Init();
  const std::string keys = walpost().folder().Write(
      "keys.json", R"({"kty":"oct","kid":"a","k":")" + std::string(43, 'A') + "\"}");
  const Args plain = walpost().flags;
  for (const Args& settings :
       std::vector<Args>{{"--set", "outbox.envelope=protobuf"},
                         {"--set", "outbox.envelope=cloudevents", "--set", "encryption.fields=n",
                          "--set", "delivery.guarantee=exactly_once"}}) {
    walpost().flags = plain;
    walpost().flags.insert(walpost().flags.end(), {"--set", "encryption.key_file=" + keys});
    walpost().flags.insert(walpost().flags.end(), settings.begin(), settings.end());
    db().Sql("TRUNCATE outbox");
    Process& relay = walpost().Start();
    InsertEvents(10);
    Process& verify = walpost().Start({"verify", "--json"});
    for (int i = 0; i < 300 && verify.Running(); ++i) InsertEvents(1);
    EXPECT_EQ(verify.Wait().exit_code, 0) << verify.out();
    CatchUp();
    relay.Terminate();
    db().Sql(
        R"(UPDATE outbox SET payload = '{"n": 0}' WHERE id = (SELECT id FROM outbox LIMIT 1))");
    Expect({"verify"}, 1, {{"different", "1"}, {"missing", "0"}, {"in_flight", "0"}});
  }
}

TEST_F(HistoryTest, WhatRetentionRemovedIsProvenByItsReceipt) {
  Init();
  InsertEvents(10);
  CatchUp();
  InsertEvents(5);
  CatchUp();
  kafka().DeleteRecords(Topic(), 0, 10);
  InsertEvents(2);
  walpost().Must({"slot", "advance", "--force"});
  const Settings counts = {{"too_old", "10"}, {"delivered", "15"}, {"missing", "2"}};
  Expect({"verify"}, 1, counts);
  Expect({"verify", "--set", "outbox.columns.created="}, 1, counts);
  Expect({"trace", IdOf(3)}, 0, {{"state", "delivered"}});
  Expect({"verify", "--repair"}, 0, {{"repaired", "2"}});
}

TEST_F(HistoryTest, TraceFindsTheRecordOrSaysWhyThereIsNone) {
  Init(4);
  InsertEvents(30, 7);
  CatchUp();
  const KafkaRecord record = kafka().Read(Topic()).back();
  const Settings place = {{"topic", Topic()},
                          {"partition", std::to_string(record.partition)},
                          {"offset", std::to_string(record.offset)}};
  const std::string id = *record.Header("id");
  Expect({"trace", db().Value("SELECT upper($1)", {id})}, 0, place);
  // It no longer matches its receipt, but Kafka has it.
  db().Sql("UPDATE outbox SET created_at = now() + interval '1 day' WHERE id = $1", {id});
  Expect({"trace", id}, 0, place);
  Expect({"verify", "--since", "0s"}, 0, {{"delivered", "1"}});

  InsertEvents(1, 1, "not a topic");
  Expect({"trace", IdOf(31)}, 1, {{"state", "undeliverable"}});
  walpost().Must({"skip", IdOf(31), "--reason", "a test"});
  CatchUp();
  Expect({"trace", IdOf(31)}, 1, {{"state", "skipped"}});
  Expect({"verify"}, 0, {{"skipped", "1"}});
  ExpectError({"trace", "it's no uuid"}, 1, "no event has the id");
}

TEST_F(HistoryTest, ReplaySendsTheChosenDeliveredRowsAgain) {
  Init();
  InsertEvents(200, 100);
  CatchUp();
  db().Sql(
      "UPDATE outbox SET created_at = '2020-03-01Z'::timestamptz + (payload ->> 'n')::int * "
      "interval '1 hour'");
  InsertEvents(1, 100);

  for (const char* typed : {"2020-03-02", "2020-03-02T01:00:00+01:00", " 2020-03-02 00:00:00+00"}) {
    Expect({"replay", "--since", typed, "--until", "2020-03-03", "--dry-run"}, 0,
           {{"events", "24"}, {"since", "2020-03-02T00:00:00.000Z"}});
  }
  ExpectError({"replay", "--since", "2020-02-30"}, 2, "is not a time");
  ExpectError({"replay", "--since", "03/02/2020"}, 2, "is not a time");
  ExpectError({"replay", "--since", "1d", "--set", "outbox.columns.created="}, 2,
              "columns.created");
  ExpectError({"replay"}, 2, "which events");
  ExpectError({"replay", "--id", IdOf(1), "--id", "unknown"}, 1, "no row has the id");
  ASSERT_EQ(kafka().EndOffsetSum(Topic()), 200);

  Expect({"replay", "--key", "key-1"}, 0, {{"events", "2"}, {"in_flight", "1"}});
  const std::vector<KafkaRecord> records = kafka().Read(Topic());
  ASSERT_EQ(records.size(), 202);
  EXPECT_EQ(records[200].Header("id"), IdOf(1));
  EXPECT_EQ(records[201].value, records[100].value);
  EXPECT_TRUE(records[201].Header("walpost.replay").has_value());

  kafka().CreateTopic(Topic("copy"), 1);
  Expect({"replay", "--all", "--to-topic", Topic("copy"), "--rate", "500"}, 0, {{"events", "200"}});
  EXPECT_EQ(NumbersIn(Topic("copy")), OneTo(200));
  const std::vector<KafkaRecord> copies = kafka().Read(Topic("copy"));
  EXPECT_GE(copies.back().timestamp_ms - copies.front().timestamp_ms, 350);

  KillWhileSending({"replay", "--all"});
  CatchUp();
  Expect({"verify"}, 0, {{"delivered", "201"}, {"repeated", "0"}});
}

}  // namespace
}  // namespace walpost::test
