#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "format/pg_text.h"
#include "setup/layout.h"
#include "setup/scripts.h"
#include "walpost/config.pb.h"

namespace walpost::setup {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using Texts = std::vector<std::pair<std::string, std::string>>;

// The defaults that matter here, changed by protobuf text.
Config MakeConfig(const std::string& changes) {
  Config config;
  CHECK(google::protobuf::TextFormat::MergeFromString(
      R"(name: "shop" postgres { publication: "Pub" }
         kafka { brokers: ["a:1", "b:2"] checkpoint_topic: "walpost.checkpoints" }
         outbox { topic: "outbox.event.{aggregatetype}"
                  columns { id: "id" key: "aggregateid" payload: "payload" } })" +
          changes,
      &config));
  return config;
}

// Columns are written as "name", "name json" or "name time! now()", where ! is NOT NULL and a third
// word the default.
std::string Recognise(const std::string& columns, const std::string& settings = "") {
  const std::map<absl::string_view, uint32_t> types = {{"", format::oid::kText},
                                                       {"bool", format::oid::kBool},
                                                       {"json", format::oid::kJsonb},
                                                       {"time", format::oid::kTimestamptz}};
  outbox::TableShape shape{"public", "outbox"};
  for (const absl::string_view text : absl::StrSplit(columns, ", ")) {
    std::vector<absl::string_view> words = absl::StrSplit(text, ' ');
    words.resize(3);
    outbox::Column& column = shape.columns.emplace_back();
    column.name = std::string(words[0]);
    column.not_null = absl::ConsumeSuffix(&words[1], "!");
    column.type_oid = types.at(words[1]);
    column.default_expression = std::string(words[2]);
  }
  OutboxConfig outbox = MakeConfig("outbox {" + settings + "}").outbox();
  if (const absl::Status status = RecogniseLayout(shape, outbox); !status.ok())
    return OneLine(status);
  const OutboxConfig::Columns& c = outbox.columns();
  std::string text = absl::StrCat(outbox.topic(), " ", c.id(), " ", c.key(), " ", c.payload());
  for (const auto& [role, column] :
       Texts{{"headers", c.headers()}, {"created", c.created()}, {"sent", c.sent()}}) {
    if (!column.empty()) absl::StrAppend(&text, " ", role, "=", column);
  }
  for (const auto& [name, column] : std::map(outbox.headers().begin(), outbox.headers().end())) {
    absl::StrAppend(&text, " ", name, ":", column);
  }
  return text;
}

TEST(LayoutTest, RecognisesEachColumnByItself) {
  for (const auto& [columns, layout] : Texts{
           {"id, aggregatetype, aggregateid, type, payload",
            "outbox.event.{aggregatetype} id aggregateid payload type:type"},
           {"id, aggregate_id, event_type, payload, created_at time, published_at time",
            "{event_type} id aggregate_id payload created=created_at sent=published_at "
            "event_type:event_type"},
           {"Id, AggregateId, Type, Payload, Sent bool, published_at time now(), TraceParent",
            "{Type} Id AggregateId Payload sent=Sent Type:Type traceparent:TraceParent"},
           {"message_id, topic, partition_key, body, headers json, occurred_on time",
            "{topic} message_id partition_key body headers=headers created=occurred_on"},
           {"event_id, id, topic, key, aggregate_id, data, payload, headers, created_at",
            "{topic} id aggregate_id payload"},
       }) {
    EXPECT_EQ(Recognise(columns), layout);
  }
}

TEST(LayoutTest, AMarkerMustStartOutUnset) {
  const std::string base = "id, topic, key, payload, ";
  for (const char* marker : {"sent bool! false", "sent time", "sent time NULL::timestamptz"})
    EXPECT_EQ(Recognise(base + marker), "{topic} id key payload sent=sent") << marker;
  for (const char* other : {"sent bool true", "sent time!", "sent time now()", "sent"})
    EXPECT_EQ(Recognise(base + other), "{topic} id key payload") << other;
}

TEST(LayoutTest, KeepsWhatTheUserSet) {
  EXPECT_EQ(Recognise("id, aggregate_id, k, type, payload",
                      "topic: 'orders' columns { key: 'k' } headers { key: 'h' value: 'k' }"),
            "orders id k payload h:k");
}

TEST(LayoutTest, NamesTheKeyToSetWhereTheTableLeavesAChoice) {
  for (const auto& [columns, key] : Texts{
           {"id, aggregate_id, payload", "outbox.topic"},
           {"id, aggregate_id, payload, type, event_type", "outbox.topic"},
           {"id, aggregate_id, payload, type, sent_at time, published_at time",
            "outbox.columns.sent"},
           {"id, type, payload", "outbox.columns.key"},
           {"id, type, key, body, data", "outbox.columns.payload"},
       }) {
    EXPECT_THAT(Recognise(columns), HasSubstr(key));
  }
}

TEST(ScriptsTest, AScriptLosesItsCommentsAndTakesTheTablesName) {
  EXPECT_EQ(ScriptFor("-- About.\n\nCREATE TABLE box (  -- Why.\n  id int\n);\nTABLE box;\n", "box",
                      "\"a--box\""),
            "CREATE TABLE \"a--box\" (\n  id int\n);\nTABLE \"a--box\";");
}

TEST(ScriptsTest, PublishesOnlyTheTablesThatAreMissing) {
  const Config config = MakeConfig("");
  const postgres::OutboxTable in{.schema = "s", .name = "in", .in_publication = true};
  const postgres::OutboxTable out{.schema = "s", .name = "o\"ut"};
  EXPECT_EQ(PublishSql(config, true, {in}), "");
  EXPECT_EQ(PublishSql(config, true, {in, out}),
            R"(ALTER PUBLICATION "Pub" ADD TABLE "s"."o""ut";)");
  const std::string with = " WITH (publish = 'insert', publish_via_partition_root = true);";
  EXPECT_EQ(PublishSql(config, false, {out}),
            R"(CREATE PUBLICATION "Pub" FOR TABLE "s"."o""ut")" + with);
  EXPECT_EQ(PublishSql(config, false, {}), R"(CREATE PUBLICATION "Pub")" + with);
}

TEST(ScriptsTest, PublishesUpdatesOnlyIfThatCannotMakeThemFail) {
  const postgres::OutboxTable keyed{.has_replica_identity = true};
  for (const char* wanted : {"outbox { on_update: HALT }", "outbox { send_key_changes: true }"}) {
    EXPECT_THAT(PublishSql(MakeConfig(wanted), false, {keyed}), HasSubstr("'insert, update'"));
    EXPECT_THAT(PublishSql(MakeConfig(wanted), false, {keyed, {}}), HasSubstr("'insert'"));
  }
  EXPECT_THAT(PublishSql(MakeConfig(""), false, {keyed}), HasSubstr("'insert'"));
}

TEST(ScriptsTest, GrantsCoverEveryTopicThatEventsCanGoTo) {
  for (const auto& [outbox, resource] : Texts{
           {"", "outbox.event. --resource-pattern-type prefixed"},
           {"topic: 'orders'", "orders"},
           {"topic: '{type}.events'", "'*'"},
           {"route { column: 'c' replacement: 'to.$1' }", "to. --resource-pattern-type prefixed"},
           {"topic: 'orders' transforms { action: ROUTE }", "'*'"},
       }) {
    EXPECT_THAT(
        AclCommands(MakeConfig("outbox {" + outbox + "}")),
        testing::Contains(HasSubstr("User:walpost --topic " + resource + " --operation Read")));
  }
}

TEST(ScriptsTest, OnlyExactlyOnceNeedsATransactionalId) {
  EXPECT_THAT(AclCommands(MakeConfig("")), Each(Not(HasSubstr("--transactional-id"))));
  const Config config = MakeConfig(
      "delivery { guarantee: EXACTLY_ONCE } kafka { properties { key: 'sasl.username' value: 'a b' "
      "} }");
  EXPECT_EQ(AclCommands(config).back(),
            "kafka-acls.sh --bootstrap-server a:1,b:2 --add --allow-principal $'User:a b' "
            "--transactional-id walpost.shop --operation Write");
}

TEST(ScriptsTest, CheckpointsAreCompactedAndReceiptsExpire) {
  const auto checkpoints =
      HasSubstr("--topic walpost.checkpoints --config cleanup.policy=compact ");
  EXPECT_THAT(
      TopicCommands(MakeConfig("receipts { keep { seconds: 60 } }")),
      ElementsAre(checkpoints,
                  AllOf(HasSubstr("--topic walpost.receipts.shop --config cleanup.policy=delete "),
                        EndsWith("retention.ms=60000"))));
  EXPECT_THAT(TopicCommands(MakeConfig("source: POLL")), ElementsAre(checkpoints));
}

}  // namespace
}  // namespace walpost::setup
