#include <map>
#include <numeric>

#include "e2e/fixture.h"
#include "support/wait.h"

namespace walpost::test {
namespace {

using Numbers = std::vector<int>;

class QuarantineTest : public EndToEndTest {
 protected:
  void Init() {
    walpost().flags.insert(walpost().flags.end(),
                           {"--set", "delivery.on_undeliverable=quarantine"});
    kafka().CreateTopic(Topic(), 3, {{"max.message.bytes", "1000100"}});
    walpost().Must({"init", "--create-table"});
  }

  // Its number is 0, and the topic does not take it until RaiseLimit.
  std::string InsertOversize(const std::string& key) {
    return db().Value(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ($1, $2, 'Big', "
        "jsonb_build_object('n', 0, 'padding', repeat('x', 1100000))) RETURNING id",
        {Unique("order"), key});
  }
  void RaiseLimit() { kafka().SetTopicConfig(Topic(), {{"max.message.bytes", "2000000"}}); }

  int64_t Parked() { return db().Number("SELECT count(*) FROM walpost_quarantine"); }
  void CatchUp() { walpost().Must({"run", "--until-caught-up"}); }
  // The broker may take a moment to apply a new limit, and the event then stays where it is.
  bool RetryUntilEmpty() {
    return WaitFor([&] {
      walpost().Must({"quarantine", "retry", "--all"});
      return Parked() == 0;
    });
  }

  // Each key's first deliveries.
  std::map<std::string, Numbers> Delivered() {
    std::map<std::string, Numbers> numbers;
    for (const KafkaRecord& record : kafka().Read(Topic())) {
      Numbers& of_key = numbers[record.key.value_or("")];
      if (std::ranges::count(of_key, NumberOf(record)) == 0) of_key.push_back(NumberOf(record));
    }
    return numbers;
  }
};

bool Says(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST_F(QuarantineTest, HoldsBackOneKeyThroughAKillAndReleasesItInOrder) {
  Init();
  Process& first = walpost().Start();
  InsertEvents(2, /*keys=*/2);
  const std::string id = InsertOversize("key-1");
  InsertEvents(4, 2);
  kafka().Await(Topic(), 4);
  ASSERT_TRUE(WaitFor([&] { return Parked() == 3; }));
  first.Kill();

  InsertEvents(2, 2);
  Process& second = walpost().Start();
  ASSERT_TRUE(WaitFor([&] { return Parked() == 4 && Delivered()["key-0"].size() == 4; }));
  EXPECT_EQ(Delivered()["key-1"], (Numbers{1}));
  walpost().Must({"run", "--until-caught-up"});  // The slot moves on all the same.

  const std::string list = walpost().Must({"quarantine", "list"}).out;
  EXPECT_TRUE(Says(list, id) && Says(list, "too large") && Says(list, "In quarantine: 4")) << list;
  const std::string shown = walpost().Must({"quarantine", "show", id, "--json"}).out;
  EXPECT_TRUE(Says(shown, R"("holds_back":3)")) << shown.substr(0, 500);

  // Trying again without a cure changes nothing.
  walpost().Must({"quarantine", "retry", id});
  ASSERT_TRUE(WaitFor([&] { return Says(second.err(), "stays in quarantine"); }));
  EXPECT_EQ(Delivered()["key-1"], (Numbers{1}));

  RaiseLimit();
  ASSERT_TRUE(RetryUntilEmpty());
  InsertEvents(1, 2);
  ASSERT_TRUE(WaitFor([&] { return Delivered()["key-1"].size() == 6; }));
  EXPECT_EQ(Delivered()["key-1"], (Numbers{1, 0, 3, 5, 7, 9}));
  for (const KafkaRecord& record : kafka().Read(Topic())) {
    if (NumberOf(record) != 0) continue;
    EXPECT_EQ(record.value, db().Value("SELECT payload FROM outbox WHERE id = $1", {id}));
    EXPECT_EQ(record.headers.at(0).second, id);
  }
}

TEST_F(QuarantineTest, DroppingAnEventFreesALongBacklogEvenWithQuarantineTurnedOff) {
  constexpr int kBacklog = 2500;
  Init();
  const std::string id = InsertOversize("key-0");
  InsertEvents(kBacklog - 1);
  CatchUp();
  walpost().flags.back() = "delivery.on_undeliverable=halt";
  InsertEvents(1);
  CatchUp();
  EXPECT_EQ(Parked(), kBacklog + 1);

  EXPECT_EQ(walpost().Call({"quarantine", "drop", "no-such-id"}).exit_code, 1);
  walpost().Must({"quarantine", "drop", id, "--reason", "test data"});
  CatchUp();
  Numbers all(kBacklog);
  std::iota(all.begin(), all.end(), 1);
  EXPECT_EQ(Delivered()["key-0"], all);
  EXPECT_EQ(kafka().EndOffsetSum(Topic()), kBacklog);
  EXPECT_EQ(Parked(), 0);
  EXPECT_TRUE(std::ranges::any_of(kafka().Read(checkpoint_topic()), [&](const KafkaRecord& record) {
    return Says(record.key.value_or(""), id) && Says(record.value.value_or(""), "test data");
  }));
}

TEST_F(QuarantineTest, KeepsOnlyCiphertextHaltsAtTheCapAndSendsToAnotherTopic) {
  Init();
  const std::string keys = walpost().folder().Write(
      "keys.json",
      R"({"keys":[{"kty":"oct","kid":"a","k":"AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8"}]})");
  walpost().environment = {{"WALPOST_ENCRYPTION_KEY_FILE", keys},
                           {"WALPOST_DELIVERY_MAX_BLOCKED_KEYS", "1"}};
  const auto insert = [&](const std::string& key) {
    return db().Value(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) "
        "VALUES (E'not ''a\\n\"topic', $1, 'Odd', '\"secret\"') RETURNING id",
        {key});
  };
  const std::string id = insert("a");
  insert("b");
  const Outcome full = walpost().Call({"run", "--until-caught-up"});
  EXPECT_TRUE(full.exit_code == 4 && Says(full.err, "max_blocked_keys")) << full;
  EXPECT_TRUE(
      db().Holds("SELECT count(*) = 1 AND bool_and(position('secret' IN record) = 0) FROM "
                 "walpost_quarantine"));

  const Outcome refused = walpost().Call({"quarantine", "retry", id});
  EXPECT_TRUE(refused.exit_code == 1 && Says(refused.err, "--to-topic")) << refused;
  EXPECT_EQ(walpost().Call({"quarantine", "retry", id, "--to-topic", "a b"}).exit_code, 2);
  walpost().Must({"quarantine", "retry", id, "--to-topic", Topic()});
  walpost().Start();
  const KafkaRecord sent = kafka().Await(Topic(), 1).at(0);
  EXPECT_EQ(sent.key, "a");
  EXPECT_EQ(std::ranges::count(sent.value.value_or(""), '.'), 4) << "a compact JWE";
  // There is room again, so the halt ends by itself.
  EXPECT_TRUE(WaitFor([&] {
    return db().Holds("SELECT EXISTS (SELECT FROM walpost_quarantine WHERE key = 'b')");
  }));
}

TEST_F(QuarantineTest, NoticesThatParkedEventsAreGone) {
  Init();
  InsertOversize("key-0");
  CatchUp();
  db().Sql("DROP TABLE walpost_quarantine, walpost_quarantine_mark");
  InsertEvents(1);
  const Outcome run = walpost().Call({"run"});
  EXPECT_TRUE(run.exit_code == 3 && Says(run.err, "quarantine table has lost events")) << run;
  EXPECT_EQ(kafka().EndOffsetSum(Topic()), 0);
}

}  // namespace
}  // namespace walpost::test
