#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "e2e/fixture.h"
#include "support/debezium_case.h"

namespace walpost::test {
namespace {

using config::Node;

std::optional<std::string> Bytes(const Node& node) {
  if (node.kind == Node::kNull) return std::nullopt;
  return node.kind == Node::kMap ? absl::HexStringToBytes(node["hex"].text) : node.text;
}

int64_t Number(const Node& node, int64_t fallback) {
  return node.kind == Node::kNull ? fallback : std::stoll(node.text);
}

std::vector<KafkaRecord> Recorded(const Node& records) {
  std::vector<KafkaRecord> expected;
  for (const Node& node : records.children) {
    KafkaRecord record{.topic = node["topic"].text,
                       .partition = static_cast<int>(Number(node["partition"], -1)),
                       .timestamp_ms = Number(node["timestamp"], 0),
                       .key = Bytes(node["key"]),
                       .value = Bytes(node["value"])};
    for (const Node& header : node["headers"].children) {
      record.headers.emplace_back(header.children[0].text, Bytes(header.children[1]));
    }
    expected.push_back(std::move(record));
  }
  return expected;
}

// Records that went to any partition have no order among themselves.
void Sort(std::vector<KafkaRecord>& records) {
  std::ranges::stable_sort(records, [](const KafkaRecord& a, const KafkaRecord& b) {
    if (a.topic != b.topic) return a.topic < b.topic;
    if (a.partition != b.partition) return a.partition < b.partition;
    return a.partition < 0 && a.headers < b.headers;
  });
}

void ExpectSame(std::vector<KafkaRecord> sent, std::vector<KafkaRecord> expected) {
  const bool keyless_are_placed = std::ranges::any_of(
      expected, [](const KafkaRecord& record) { return !record.key && record.partition >= 0; });
  for (KafkaRecord& record : sent) {
    if (!record.key && !keyless_are_placed) record.partition = -1;
    for (auto& [name, value] : record.headers) {
      if (name == "__debezium.context.runId") value = "*";
    }
  }
  Sort(sent);
  Sort(expected);
  ASSERT_EQ(sent.size(), expected.size()) << testing::PrintToString(sent);
  for (size_t i = 0; i < sent.size(); ++i) {
    const auto fields = [&](const KafkaRecord& record) {
      return std::tuple(record.topic, record.partition, record.key, record.value, record.headers,
                        expected[i].timestamp_ms == 0 ? 0 : record.timestamp_ms);
    };
    EXPECT_EQ(fields(sent[i]), fields(expected[i])) << "record " << i;
  }
}

// Cases name their own topics, so a last transform puts a prefix before them. Creating a topic
// takes longer than playing a case, so the cases of one program share theirs.
class DebeziumCaseTest : public EndToEndTest {
 protected:
  static void TearDownTestSuite() {
    if (shared_.kafka != nullptr)
      shared_.kafka->DeleteTopics(TopicsOf(*shared_.kafka, shared_.prefix));
    shared_ = {};
  }

  // Points walpost at the case's files, and at nothing else.
  void Configure(const Node& recorded) {
    if (shared_.kafka == nullptr) shared_ = {&kafka(), "case" + name().substr(1) + "."};
    Node connector = recorded["connector"];
    const bool creates_topics = std::ranges::any_of(connector.children, [](const Node& option) {
      return option.name.starts_with("topic.creation.");
    });
    prefix_ = creates_topics ? name() + "." : shared_.prefix;
    for (const Node& sql : recorded["setup"].children) db().Sql(sql.text);
    for (const auto& [option, value] :
         Settings{{"name", name()},
                  {"slot.name", name()},
                  {"database.hostname", "127.0.0.1"},
                  {"database.port", absl::StrCat(postgres().port())},
                  {"database.user", "postgres"},
                  {"database.password", "hunter2"},
                  {"database.dbname", name()},
                  {"transforms", connector["transforms"].text + ",apart"},
                  {"transforms.apart.type", "RegexRouter"},
                  {"transforms.apart.regex",
                   absl::StrFormat("(?:.{%d}(?=.{%d}))?(.+)", prefix_.size(), kLongTopic)},
                  {"transforms.apart.replacement", prefix_ + "$1"}}) {
      connector.children.push_back({.kind = Node::kText, .name = option, .text = value});
    }
    const ScratchDir& folder = walpost().folder();
    walpost().flags = {"--debezium",
                       folder.Write("connector.json", WriteJson(connector)),
                       "--debezium",
                       folder.Write("worker.properties",
                                    WorkerOf(recorded) + "bootstrap.servers=" + kafka().address()),
                       "--set",
                       "kafka.checkpoint_topic=" + shared_.prefix + kCheckpoints};
  }

  // What has come to Kafka since the last call.
  std::vector<KafkaRecord> NewRecords() {
    const auto before = shared_.ends;
    Args grown;
    for (const std::string& topic : TopicsOf(kafka(), prefix_)) {
      if (topic == prefix_ + kCheckpoints || topic.find("receipts.") != std::string::npos) continue;
      shared_.ends[topic] = kafka().EndOffsets(topic);
      if (!before.contains(topic) || before.at(topic) != shared_.ends[topic])
        grown.push_back(topic);
    }
    std::vector<KafkaRecord> records = kafka().Read(grown);
    std::erase_if(records, [&](const KafkaRecord& record) {
      return before.contains(record.topic) &&
             record.offset < before.at(record.topic)[record.partition];
    });
    return records;
  }

  void Play(const Node& recorded) {
    Outcome outcome = walpost().Call({"init", "--yes"});
    if (outcome.exit_code == 0) {
      for (const Node& sql : recorded["steps"].children) {
        // Sleeping only gave Debezium's heartbeats time to fire.
        if (!sql.text.starts_with("SELECT pg_sleep")) db().Sql(sql.text);
      }
      outcome = walpost().Call({"run", "--until-caught-up"});
    }
    const std::vector<KafkaRecord> sent = NewRecords();
    const std::string& verdict = recorded["verdict"].text;
    if (verdict == "unsupported" || (verdict == "halt" && outcome.exit_code == 2)) {
      EXPECT_EQ(outcome.exit_code, 2) << outcome;
      return;
    }
    ASSERT_EQ(outcome.exit_code, verdict == "halt" ? 4 : 0) << outcome;
    std::vector<KafkaRecord> expected =
        Recorded(recorded[verdict == "better" ? "walpost" : "debezium"]["records"]);
    for (KafkaRecord& record : expected) {
      const bool is_long = record.topic.size() >= prefix_.size() + kLongTopic;
      record.topic.replace(0, is_long ? prefix_.size() : 0, prefix_);
    }
    ExpectSame(sent, expected);
  }

 private:
  struct Shared {
    KafkaClient* kafka;
    std::string prefix;
    std::map<std::string, std::vector<int64_t>> ends;
  };
  static constexpr const char* kCheckpoints = "checkpoints";
  // The prefix replaces the start of a longer name, so that it stays on its side of Kafka's limit.
  static constexpr size_t kLongTopic = 200;

  static Args TopicsOf(KafkaClient& kafka, const std::string& prefix) {
    Args topics = kafka.Topics();
    std::erase_if(topics, [&](const std::string& topic) { return !topic.starts_with(prefix); });
    return topics;
  }

  static inline Shared shared_;
  std::string prefix_;
};

TEST_F(DebeziumCaseTest, ImportedYamlHoldsNoSecretAndSendsTheSameRecords) {
  const Node recorded = ReadDebeziumCase("ordinary-cloudevents-headers");
  Configure(recorded);
  const Outcome imported = walpost().Must({"debezium", "import"});
  EXPECT_EQ((imported.out + imported.err).find("hunter2"), std::string::npos) << imported;
  walpost().flags = {"--config", walpost().folder().Write("imported.yaml", imported.out)};
  Play(recorded);
}

TEST_F(DebeziumCaseTest, WithoutATableListThePublicationChoosesTheTables) {
  const Node recorded = ReadDebeziumCase("ordinary-all-defaults");
  Configure(recorded);
  db().Sql("CREATE TABLE other (n int); CREATE PUBLICATION dbz_publication FOR TABLE outbox");
  walpost().flags.insert(walpost().flags.end(), {"--set", "outbox.include.tables=.*"});
  Play(recorded);
}

// Such a message has no commit, yet a checkpoint may end with it.
TEST_F(DebeziumCaseTest, AMessageOutsideATransactionIsNotSentTwiceWhenTheSlotTrails) {
  const Node recorded = ReadDebeziumCase("logical-messages-routed");
  Configure(recorded);
  walpost().Must({"init"});
  db().Sql("SELECT pg_copy_logical_replication_slot($1, $2)", {name(), Unique("behind")});
  db().Sql(recorded["steps"].children[1].text);
  walpost().Must({"run", "--until-caught-up"});
  EXPECT_EQ(NewRecords().size(), 1U);

  ASSERT_TRUE(WaitFor([&] {
    return db().Holds("SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1", {name()});
  }));
  db().Sql("SELECT pg_drop_replication_slot($1)", {name()});
  db().Sql("SELECT pg_copy_logical_replication_slot($1, $2)", {Unique("behind"), name()});
  walpost().Must({"run", "--until-caught-up"});
  EXPECT_EQ(NewRecords().size(), 0U);
}

class RecordedCaseTest : public DebeziumCaseTest,
                         public testing::WithParamInterface<std::string> {};

TEST_P(RecordedCaseTest, MeetsItsVerdict) {
  const Node recorded = ReadDebeziumCase(GetParam());
  Configure(recorded);
  Play(recorded);
}

INSTANTIATE_TEST_SUITE_P(Debezium, RecordedCaseTest, testing::ValuesIn(DebeziumCaseNames()),
                         [](const testing::TestParamInfo<std::string>& test) {
                           return absl::StrReplaceAll(test.param, {{"-", "_"}});
                         });

}  // namespace
}  // namespace walpost::test
