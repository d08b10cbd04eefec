// Makes the files of tests/stored with a released walpost. `scripts/upgrade --store` runs it.
#include <filesystem>
#include <fstream>

#include "absl/strings/str_split.h"
#include "e2e/relay_fixture.h"
#include "e2e/upgrade/stored.h"

namespace walpost::test {
namespace {

class StoreTest : public RunningRelayTest, public testing::WithParamInterface<std::string> {
 protected:
  const std::string& scene() const { return GetParam(); }

  void SetUp() override {
    walpost().binary = Environment("WALPOST_RELEASED");
    for (const std::string& flag : StoredFlags(scene())) walpost().flags.push_back(flag);
    walpost().folder().Write("walpost.yaml", "log: {level: info}\n");
    kafka().CreateTopic(StoredTopic(scene()), 1, {{"max.message.bytes", kStoredSizeLimit}});
    db().Sql(ReadFile(SourcePath("sql/outbox.sql")));
  }

  void Insert(const std::string& key, bool too_large = false, std::string type = "") {
    if (type.empty()) type = "stored_" + scene();
    db().Sql(R"(
      INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
      VALUES (('00000000-0000-4000-8000-' || lpad($1, 12, '0'))::uuid, $2, $3, 'Happened',
              jsonb_build_object('n', $1::int, 'card', '{"number": "4111"}'::jsonb,
                                 'items', '[7, "é"]'::jsonb) ||
              (SELECT jsonb_strip_nulls(jsonb_build_object('pad', string_agg(md5(n::text), '')))
               FROM generate_series(1, $4::int) n)))",
             {std::to_string(++events_), type, key, too_large ? "150" : "0"});
  }

  void InitAndDeliver(int count) {
    walpost().Must({"init"});
    for (int i = 0; i < count; ++i) Insert("k");
    CatchUp();
  }

  void Save(const std::string& file, const std::string& content) const {
    const std::filesystem::path folder = Environment("WALPOST_STORE") + "/" + scene();
    std::filesystem::create_directories(folder);
    ASSERT_TRUE(std::ofstream(folder / file) << content) << file;
  }

  // Less its comments, and what is meant for psql or for the session.
  std::string Dump(const std::string& part) {
    std::string sql;
    const std::string dump =
        OutputOf({postgres().bin_directory() + "/pg_dump", part, "--inserts", "--no-owner", url()});
    for (const std::string& line : Args(absl::StrSplit(dump, '\n', absl::SkipEmpty()))) {
      if (!line.starts_with("--") && !line.starts_with('\\') && !line.starts_with("SET ") &&
          !absl::StrContains(line, "set_config")) {
        sql += line + "\n";
      }
    }
    return sql;
  }

  void Park() {
    InitAndDeliver(1);
    Insert("k", true);
    Insert("k");
    Insert("other", false, "not legal");
    CatchUp();
    ASSERT_EQ(db().Number("SELECT count(*) FROM walpost_quarantine"), 3);
  }

  void GiveOrders() {
    walpost().Must({"init"});
    Insert("k", true);
    Insert("k");
    ASSERT_EQ(walpost().Call({"run", "--until-caught-up"}).exit_code, 4);
    walpost().Must({"skip", "00000000-0000-4000-8000-000000000001", "--reason", "test data"});
    walpost().Must({"pause", "--reason", "broker maintenance"});
  }

  void LeaveRows() {
    db().Sql(ReadFile(SourcePath("sql/sent_marker.sql")));
    Insert("k");
    Insert("k");
    walpost().Must({"init", "--existing", "skip"});
  }

  void Archive() {
    InitAndDeliver(1);
    walpost().Must({"prune", "--older-than", "0s", "--archive-file", "archive.jsonl", "--redact",
                    "card.number"});
    Save("archive.jsonl", walpost().folder().Read("archive.jsonl"));
    InitAndDeliver(1);
    walpost().Must({"prune", "--older-than", "0s", "--archive-table", "archive"});
    InitAndDeliver(1);
  }

  void FillInbox() {
    InitAndDeliver(3);
    walpost().Must(
        {"inbox", "--topic", StoredTopic(scene()), "--create-table", "--until-caught-up"});
    db().Sql("UPDATE inbox SET processed_at = now() WHERE position < 3");
  }

  void Encrypt() {
    const std::string keys =
        R"({"keys":[{"kty":"oct","kid":"test","k":")" + std::string(42, 'x') + "A\"}]}\n";
    walpost().folder().Write("keys.json", keys);
    Save("keys.json", keys);
    InitAndDeliver(2);
  }

 private:
  int events_ = 0;
};

TEST_P(StoreTest, Saves) {
  if (scene() == "delivered") InitAndDeliver(3);
  if (scene() == "parked") Park();
  if (scene() == "orders") GiveOrders();
  if (scene() == "left") LeaveRows();
  if (scene() == "archives") Archive();
  if (scene() == "inbox") FillInbox();
  if (scene().starts_with("encrypted")) Encrypt();
  const std::vector<KafkaRecord> control = kafka().Read(checkpoint_topic());
  ASSERT_FALSE(control.empty());
  Save("checkpoints.tsv", FormatRecords(control));
  if (const auto events = kafka().Read(StoredTopic(scene())); !events.empty())
    Save("events.tsv", FormatRecords(events));
  Save("schema.sql", Dump("--schema-only"));
  Save("rows.sql", Dump("--data-only"));
}

Args Scenes() {
  if (Environment("WALPOST_STORE").empty()) return {};
  return IfReleasedIsGiven({"delivered", "parked", "orders", "left", "archives", "inbox",
                            "encrypted_whole", "encrypted_fields"});
}

INSTANTIATE_TEST_SUITE_P(Released, StoreTest, testing::ValuesIn(Scenes()),
                         [](const auto& scene) { return scene.param; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(StoreTest);

}  // namespace
}  // namespace walpost::test
