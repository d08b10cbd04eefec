#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "outbox/fixture.h"
#include "outbox/table_name.h"

namespace walpost::outbox {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct Case {
  std::string config;
  std::string more_columns;
  Values values;
  std::string expected;  // An error need only start like this.
};

void Check(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    SCOPED_TRACE(c.config + " / " + c.more_columns);
    Table table(MakeConfig(c.config), std::string(kUsualColumns) + c.more_columns);
    // Twice, since a binding keeps its buffers.
    table.Map(c.values);
    const std::string shown = table.Map(c.values);
    const bool is_error = c.expected.starts_with("config ") || c.expected.starts_with("undeliv");
    EXPECT_EQ(is_error ? shown.substr(0, c.expected.size()) : shown, c.expected) << shown;
  }
}

Values Usual(const Values& more = {}) {
  Values values = {"1", "o", "k", "{}"};
  values.insert(values.end(), more.begin(), more.end());
  return values;
}

TEST(MapperTest, PlainRecords) {
  Check({
      {"", "", {"1", "o", "k", R"({"a": 1})"}, R"(outbox.event.o | k | {"a": 1} | id=1)"},
      {"", "", {"1", "o", "NULL", "NULL"}, "outbox.event.o | NULL | NULL | id=1"},
      {"", "", {"1", "", "", ""}, "outbox.event. |  |  | id=1"},
      {"", "", {"1", "o", "k", "\xff"}, "outbox.event.o | k | \xff | id=1"},
      {"columns { payload: 'b' }", ", b bytea", Usual({"\\x6869"}),
       "outbox.event.o | k | hi | id=1"},
      {"columns { key: 'AggregateId' }", "", Usual(), "outbox.event.o | k | {} | id=1"},
      {"topic: '{t}-{ aggregatetype }.v1'", ", t text", Usual({"x"}), "x-o.v1 | k | {} | id=1"},
      {"headers { key: 'z' value: 't' } headers { key: 'a' value: 'id' } "
       "headers { key: 'n' value: 'u' } columns { traceparent: 't' }",
       ", t text, u text", Usual({"x", "NULL"}),
       "outbox.event.o | k | {} | id=1 a=1 traceparent=x z=x"},
      {"columns { headers: 'h' }", ", h jsonb",
       Usual({R"({"a": "x\ny", "id": 7, "n": null, "o": {"b": 1}, "walpost.replay": "\u00e9"})"}),
       "outbox.event.o | k | {} | id=1 a=x\ny headers.id=7 n=NULL o={\"b\": 1} "
       "headers.walpost.replay=é"},
      {"columns { headers: 'h' }", ", h jsonb", Usual({"null"}), "outbox.event.o | k | {} | id=1"},
      {"columns { span_context: 's' }", ", s text", Usual({"#Tue=x\r\ntraceparent=00-ab\r\n"}),
       "outbox.event.o | k | {} | traceparent=00-ab id=1"},
      {"columns { timestamp: 't' partition: 'p' }", ", t timestamptz, p int8",
       Usual({"2024-01-02 03:04:05.123999+00", "3"}),
       "outbox.event.o | k | {} | id=1 | partition 3 | at 1704164645123"},
      {"columns { timestamp: 't' partition: 'p' }", ", t timestamp, p int2",
       Usual({"NULL", "NULL"}), "outbox.event.o | k | {} | id=1"},
  });
}

TEST(MapperTest, UndeliverableRowsNameTheCause) {
  Check({
      {"", "", {"NULL", "o", "k", "{}"}, R"(undeliverable: column "id" is NULL)"},
      {"", "", {"1", "NULL", "k", "{}"}, R"(undeliverable: column "aggregatetype" is NULL)"},
      {"", "", {"1", "a b", "k", "{}"}, R"(undeliverable: "outbox.event.a b" is not a legal)"},
      {"", "", {"1", std::string(237, 'x'), "k", "{}"}, R"(undeliverable: "outbox.event.xxx)"},
      {"topic: '{aggregatetype}'", "", {"1", "..", "k", "{}"}, R"(undeliverable: ".." is not)"},
      {"topic: '{aggregatetype}'",
       "",
       {"1", "walpost.checkpoints", "k", "{}"},
       R"(undeliverable: topic "walpost.checkpoints" holds)"},
      {"",
       "",
       {"1", "o", "k", "UNCHANGED"},
       R"(undeliverable: the server did not send the value of column "payload")"},
      {"", ", unused text", Usual({"UNCHANGED"}), "outbox.event.o | k | {} | id=1"},
      {"", "", {"1", "o"}, "undeliverable: a row of table"},
      {"columns { headers: 'h' }", ", h text", Usual({"{"}),
       R"(undeliverable: headers column "h")"},
      {"columns { headers: 'h' }", ", h json", Usual({"[]"}), "undeliverable: headers column"},
      {"columns { timestamp: 't' }", ", t timestamp", Usual({"1969-12-31 23:59:59"}),
       R"(undeliverable: column "t")"},
      {"columns { timestamp: 't' }", ", t timestamp", Usual({"infinity"}), "undeliverable: column"},
      {"columns { partition: 'p' }", ", p int4", Usual({"-1"}), R"(undeliverable: column "p")"},
      {"columns { partition: 'p' }", ", p int8", Usual({"4294967296"}), "undeliverable: column"},
  });
}

TEST(MapperTest, AnUndeliverableRecordKeepsWhatIsKnownAndItsErrorNoPayload) {
  Table table(MakeConfig("columns { headers: 'h' }"), std::string(kUsualColumns) + ", h text");
  EXPECT_THAT(table.Map({"1", "o", "k", "secret", "secret"}), Not(HasSubstr("secret")));
  EXPECT_EQ(table.record.id, "1");
  EXPECT_EQ(table.record.topic, "outbox.event.o");
  EXPECT_EQ(table.record.key, "k");
}

TEST(MapperTest, ThePlainPathViewsTheRowAndReadsOnlyItsColumns) {
  Table table(MakeConfig(""),
              "x int4, payload bytea, aggregateid text, aggregatetype text, id bytea");
  const Values values = {"NULL", "bytes", "k", "o", "\x01\xfe"};
  std::vector<pgoutput::Cell> row = MakeRow(values);
  row[1].kind = row[4].kind = pgoutput::Cell::Kind::kBinary;
  ASSERT_TRUE(table.binding->Map(row, kCommit, table.record).ok());
  EXPECT_EQ(table.record.value.value_or("").data(), values[1].data());
  EXPECT_EQ(table.record.key.value_or("").data(), values[2].data());
  EXPECT_EQ(table.record.id, "\\x01fe");
  EXPECT_THAT(table.binding->used_columns(), testing::ElementsAre(1, 2, 3, 4));

  row[2].kind = pgoutput::Cell::Kind::kBinary;
  EXPECT_THAT(Show(table.binding->Map(row, kCommit, table.record)), HasSubstr("in binary form"));

  table.Map({"NULL", "\\x", "k", "o", "\\x01"});
  EXPECT_NE(table.record.value.value_or(std::string_view()).data(), nullptr);
}

TEST(MapperTest, ConfigurationErrorsNameTheKey) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"columns { key: 'nope' }", "outbox.columns.key"},
      {"columns { key: '\"AGGREGATEID\"' }", "outbox.columns.key"},
      {"topic: '{nope}'", "outbox.topic"},
      {"topic: 'a{b'", "outbox.topic"},
      {"topic: '${aggregatetype}'", "outbox.topic"},
      {"tables: 'a.b.c'", "outbox.tables"},
      {"include { tables: '(' }", "outbox.include.tables"},
      {"exclude { columns: '.*\\\\.payload' }", "outbox.columns.payload"},
      {"headers { key: 'h' value: 'nope' }", "outbox.headers.h"},
      {"headers { key: 'id' value: 'aggregateid' }", "outbox.headers"},
      {"header_fields { column: 'nope' }", "outbox.header_fields"},
      {"columns { timestamp: 'id' }", "outbox.columns.timestamp"},
      {"columns { partition: 'aggregateid' }", "outbox.columns.partition"},
      {"columns { headers: 'id' }", "outbox.columns.headers"},
      {"route { column: 'id' regex: '(.*)' replacement: '${x}' }", "outbox.route"},
      {"route { regex: 'a' replacement: 'b' }", "outbox.route"},
      {"transforms { action: DROP }", "step 1 of outbox.transforms"},
      {"transforms { action: ROUTE when { topic: 'other' } }", "table.include.list"},
      {"expand_json: true encoding { value { format: STRING } }", "table.expand.json.payload"},
      {"value_fields { column: 'id' }", "outbox.value_fields"},
      {"value_fields { column: 'payload' } encoding { value { format: JSON } }", "two fields"},
      {"encoding { value { format: BYTES } }", "value.converter"},
      {"columns { key: 'b' } encoding { key { format: STRING } }", "key.converter"},
      {"columns { key: 'p' } encoding { key { format: JSON } }", "type point"},
      {"envelope: CLOUDEVENTS", "outbox.columns.type"},
  };
  for (const auto& [config, key] : cases) {
    const Table table(MakeConfig(config), std::string(kUsualColumns) + ", b bytea, p point");
    EXPECT_THAT(Show(table.status), AllOf(StartsWith("config error"), HasSubstr(key))) << config;
  }
}

TEST(MapperTest, RoutesAndTransforms) {
  const std::string route = "route { column: 'aggregatetype' ";
  const std::string rename =
      "transforms { action: RENAME_TOPIC regex: '.*\\\\.(.)' replacement: '$1' }";
  Check({
      {route + "}", "", Usual(), "o | k | {} | id=1"},
      {route + "regex: '(?<v>.*)' replacement: 'e.${v}' }", "", Usual(), "e.o | k | {} | id=1"},
      {route + "regex: 'x.*' replacement: 'e' }", "", {"1", "ax", "k", ""}, "ax | k |  | id=1"},
      {route + "regex: '([a-z]+):(x)?(.+)' replacement: '$3$2\\\\.$11' }",
       "",
       {"1", "a:b", "k", ""},
       "b.a1 | k |  | id=1"},
      // The first match is shorter than the whole one, and what follows it stays.
      {route + "regex: 'a|ab' replacement: 'x' }", "", {"1", "ab", "k", ""}, "xb | k |  | id=1"},
      {rename + "transforms { action: ADD_HEADER header: 'v' value: '1.0' when { topic: 'o' } }"
                "transforms { action: DROP_HEADERS headers: 'id' }",
       "", Usual(), "o | k | {} | v=1.0"},
      {"source_name: 's' transforms { action: ADD_HEADER header: 'a' value: 'b' }"
       "transforms { action: ROUTE when { topic: 's.public.outbox' } }",
       "", Usual(), "outbox.event.o | k | {} | a=b id=1"},
      {"encoding { headers { format: JSON } } transforms { action: ADD_HEADER header: 'a' "
       "value: '42' } transforms { action: ADD_HEADER header: 'b' value: '042' }",
       "", Usual(), R"(outbox.event.o | k | {} | id=1 a=42 b="042")"},
      {"transforms { action: DROP when { tombstone: true } }",
       "",
       {"1", "o", "k", "NULL"},
       "filtered"},
      {"transforms { action: DROP when { header: 'id' negate: true } }", "", Usual(),
       "outbox.event.o | k | {} | id=1"},
      {"transforms { action: DROP when { topic: 'outbox.*' negate: true } }",
       "",
       {"1", "NULL", "k", ""},
       "undeliverable"},
      {"source_name: 's' context_headers: true encoding { headers { format: JSON } }"
       "transforms { action: DROP_HEADERS headers: '__debezium.context.runId' }",
       "", Usual(),
       R"(outbox.event.o | k | {} | __debezium.context.connectorLogicalName="s" )"
       R"(__debezium.context.taskId="0" __debezium.context.connectorName="postgresql" id=1)"},
      {"header_fields { column: 'n' } header_fields { column: 'nope' } missing_columns: OMIT "
       "header_fields { column: 'id' name: 'n' }",
       ", n text", Usual({"NULL"}), "outbox.event.o | k | {} | id=1 n=NULL n=1"},
  });
  Table table(MakeConfig("context_headers: true"), kUsualColumns);
  EXPECT_THAT(table.Map(Usual()),
              testing::ContainsRegex("runId=[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab]"));
}

TEST(MapperTest, Tombstones) {
  const std::string json = "encoding { value { format: JSON } } ";
  const std::string on = json + "tombstone_on_empty: true ";
  Check({
      {json, "", {"1", "o", "k", "NULL"}, "outbox.event.o | k | null | id=1"},
      {on, "", {"1", "o", "k", "NULL"}, "outbox.event.o | k | NULL | id=1"},
      {on, "", {"1", "o", "k", " \n"}, "outbox.event.o | k | NULL | id=1"},
      {on, "", Usual(), R"(outbox.event.o | k | "{}" | id=1)"},
      {on + "value_fields { column: 'id' }",
       "",
       {"1", "o", "k", ""},
       "outbox.event.o | k | NULL | id=1"},
      {on + "columns { payload: 'b' }", ", b bytea", Usual({"\\x"}),
       R"(outbox.event.o | k | "" | id=1)"},
  });
}

TEST(MapperTest, Updates) {
  const auto update = [](const std::string& config, const Values& old_row, const Values& row) {
    Table table(MakeConfig(config), kUsualColumns);
    return Show(table.binding->MapUpdate(MakeRow(old_row), MakeRow(row), kCommit, table.record),
                table.record);
  };
  const Values old_key = {"7", "NULL", "NULL", "NULL"};
  const Values toasted = {"1", "o", "k", "UNCHANGED"};
  const std::string send = "send_key_changes: true";
  EXPECT_EQ(update("", old_key, Usual()), "filtered");
  EXPECT_THAT(update("on_update: HALT", {}, Usual()), StartsWith("undeliverable"));
  EXPECT_EQ(update(send, {}, Usual()), "filtered");
  EXPECT_EQ(update(send, Usual(), toasted), "filtered");
  EXPECT_EQ(update(send, old_key, Usual()),
            R"(outbox.event.o | k | {} | __debezium.oldkey={"id":7} id=1)");
  EXPECT_THAT(update(send, old_key, toasted), StartsWith("undeliverable"));
  EXPECT_THAT(update(send, {"7", "o", "k", "big"}, toasted), HasSubstr("| big |"));
}

TEST(MapperTest, LogicalMessages) {
  const auto map = [](const std::string& config, const std::string& more) {
    Table table(MakeConfig(config), std::string(kUsualColumns) + ", t timestamp");
    const std::string content = R"({"id":1,"aggregatetype":"o","aggregateid":"\u00e9")" + more;
    return Show(table.mapper->MapMessage("p", content, kCommit, table.record), table.record);
  };
  const std::string json = "context_headers: true encoding { value { format: JSON } }";
  const std::string object = R"(, "payload": {"a": 1.50, "b": null}})";
  EXPECT_EQ(map("headers { key: 't' value: 't' }", object),
            R"(outbox.event.o | é | {"a": 1.50, "b": null} | id=1)");
  EXPECT_EQ(map(json, object), R"(outbox.event.o | é | {"a":1.5} | id=1)");
  EXPECT_EQ(map(json, R"(,"payload":"{}"})"), R"(outbox.event.o | é | "{}" | id=1)");
  EXPECT_EQ(
      map("columns { timestamp: 't' }", R"(,"payload":null,"t":"1970-01-01T01:00:01+01:00"})"),
      "outbox.event.o | é | NULL | id=1 | at 1000");
  EXPECT_THAT(map("", "}"), StartsWith(R"(undeliverable: the logical message has no member "pay)"));
  EXPECT_THAT(map("", ""), HasSubstr("is not valid JSON"));
  EXPECT_THAT(map("", ",\"payload\":\"\xff\"}"), HasSubstr("is not UTF-8"));
}

TEST(MapperTest, SelectsTablesAndMessages) {
  const auto mapper = [](std::string_view config) { return *MakeMapper(MakeConfig(config)); };
  EXPECT_TRUE(mapper("tables: 'OutBox'")->IsOutbox("public", "outbox"));
  EXPECT_FALSE(mapper("tables: '\"OutBox\"'")->IsOutbox("public", "outbox"));
  EXPECT_FALSE(mapper("")->IsOutbox("other", "outbox"));
  const auto patterns = mapper(R"(include { tables: "t_.*" } exclude { schemas: "t_old" }
                                  transforms { action: ROUTE when { topic: ".*box" } }
                                  transforms { action: DROP when { topic: ".*pulse" } })");
  EXPECT_TRUE(patterns->IsOutbox("T_a", "outbox"));
  EXPECT_FALSE(patterns->IsOutbox("public", "outbox"));
  EXPECT_FALSE(patterns->IsOutbox("t_old", "outbox"));
  EXPECT_FALSE(patterns->IsOutbox("t_a", "pulse"));

  EXPECT_FALSE(mapper("")->wants_messages());
  EXPECT_FALSE(mapper("")->IsOutboxMessage(""));
  EXPECT_TRUE(mapper("message_prefix: 'a.'")->IsOutboxMessage("a."));
  EXPECT_FALSE(mapper("message_prefix: 'a.'")->IsOutboxMessage("ab"));
  EXPECT_TRUE(mapper("include { message_prefixes: 'a.' }")->IsOutboxMessage("ab"));
}

TEST(TableNameTest, ReadsNamesAsUsersTypeThem) {
  const auto parse = [](std::string_view text) {
    const absl::StatusOr<TableName> name = ParseTableName(text);
    return name.ok() ? name->schema + "/" + name->name : "error";
  };
  EXPECT_EQ(parse("Outbox"), "public/Outbox");
  EXPECT_EQ(parse(" sales . outbox\r"), "sales/outbox");
  EXPECT_EQ(parse(R"("a.b"."c""d")"), "a.b/c\"d");
  for (const char* bad : {"", "a.", ".a", "a.b.c", "\"a", "\"\"", "a\"b\""}) {
    EXPECT_EQ(parse(bad), "error") << bad;
  }
}

}  // namespace
}  // namespace walpost::outbox
