// Kafka Connect's formats, as the mapper writes them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "format/json_document.h"
#include "outbox/fixture.h"

namespace walpost::outbox {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// The value of a record whose payload has this type and text.
std::string Value(const std::string& format, const std::string& type, const std::string& text,
                  const std::string& config = "") {
  Table table(MakeConfig("encoding { value { format: " + format + " } } " + config),
              "id int8, aggregatetype text, aggregateid text, payload " + type);
  const std::string shown = table.Map({"1", "o", "k", text});
  return shown.starts_with("outbox.") ? std::string(table.record.value.value_or("NULL")) : shown;
}

// Test expectations write ' for " and ` for '.
std::string Json(const std::string& text) {
  return absl::StrReplaceAll(text, {{"'", "\""}, {"`", "'"}});
}

TEST(FormatsTest, ColumnTypes) {
  struct Case {
    std::string type, text, json, simple, mode;
  };
  const std::vector<Case> cases = {
      {"text", "NULL", "null", "NULL"},
      {"text", "a\"/\\\n\x1f\x7fé😀", "'a\\'/\\\\\\n\\u001F\x7fé\\uD83D\\uDE00'",
       "a'/\\\n\x1f\x7fé😀"},
      {"bool", "f", "false", "false"},
      {"int8", "-9223372036854775808", "-9223372036854775808", "-9223372036854775808"},
      {"float4", "0.1", "0.1", "0.1"},
      {"float8", "10000000", "1.0E7", "1.0E7"},
      {"float8", "-0.00012", "-1.2E-4", "-1.2E-4"},
      {"float8", "-Infinity", "'-Infinity'", "-Infinity"},
      {"numeric(10:2)", "12.34", "'BNI='", "12.34"},
      {"numeric(10:2)", "-1.28", "'gA=='", "-1.28"},
      {"numeric(10:2)", "1.28", "'AIA='", "1.28"},
      {"numeric(10:2)", "-99999999.99", "'/av0HAE='", "-99999999.99"},
      {"numeric(10:2)", "0.05", "'BQ=='", "0.05"},
      {"numeric(10:8)", "0.00000000", "'AA=='", "0E-8"},
      {"numeric(5:-2)", "1200", "'DA=='", "1.2E+3"},
      {"numeric(30:0)", "-18446744073709551616", "'/wAAAAAAAAAA'", "-18446744073709551616"},
      {"numeric", "12.340", "{'scale':2,'value':'BNI='}", "{'scale':2,'value':'BNI='}"},
      {"numeric", "100.0", "{'scale':0,'value':'ZA=='}", "{'scale':0,'value':'ZA=='}"},
      {"numeric", "12.340", "'12.340'", "12.340", "decimals: STRING"},
      {"numeric(10:2)", "12.30", "12.3", "12.3", "decimals: DOUBLE"},
      {"numeric(10:2)", "12.30", "12.30", "12.30", "value { decimals_as_numbers: true }"},
      {"bytea", "\\x0102ff", "'AQL/'", "AQL/"},
      {"bytea", "\\xfbff", "'-_8='", "-_8=", "binary: BASE64_URL_SAFE"},
      {"bytea", "\\x0102ff", "'0102ff'", "0102ff", "binary: HEX"},
      {"bytea", "\\x6869", "hi", "hi", "value { bytea: RAW }"},
      {"bytea", "NULL", "NULL", "NULL", "value { bytea: FORMATTED_UNLESS_NULL }"},
      {"timestamp", "2024-01-02 03:04:05.12", "1704164645120000", "1704164645120000"},
      {"timestamp", "infinity", "9223372036854775807", "9223372036854775807"},
      {"timestamp(3)", "1969-12-31 23:59:59.999", "-1", "-1"},
      {"timestamp(3)", "1970-01-01 00:00:01", "1000000000", "1000000000", "times: NANOSECONDS"},
      {"timestamp", "1970-01-02 03:04:05", "97445000", "1970-01-02T03:04:05.000Z",
       "times: CONNECT"},
      {"timestamp", "1969-12-31 23:59:59.9", "'1969-12-31T23:59:59.9Z'", "1969-12-31T23:59:59.9Z",
       "times: ISOSTRING"},
      {"timestamptz(3)", "2024-01-02 05:04:00+02", "'2024-01-02T03:04:00.000Z'",
       "2024-01-02T03:04:00.000Z"},
      {"timestamptz(0)", "0002-01-02 03:04:05+00 BC", "'-0001-01-02T03:04:05Z'",
       "-0001-01-02T03:04:05Z"},
      {"timestamptz", "-infinity", "'-infinity'", "-infinity"},
      {"date", "1969-12-31", "-1", "-1"},
      {"date", "2024-01-02", "'2024-01-02Z'", "2024-01-02Z", "times: ISOSTRING"},
      {"time", "00:00:01.5", "1500000", "1500000"},
      {"time(3)", "00:00:01.5", "1500", "1500"},
      {"timetz", "01:00:00.5+02", "'23:00:00.5Z'", "23:00:00.5Z"},
      {"interval", "1 mon -1 days +00:00:01", "2543401000000", "2543401000000"},
      {"interval", "1 year 2 mons 3 days 04:05:06.78", "'P1Y2M3DT4H5M6.78S'", "P1Y2M3DT4H5M6.78S",
       "intervals: ISO8601"},
      {"text[]", "{a,NULL,\"NULL\",\"q\\\"\n\"}", "['a',null,'NULL','q\\'\\n']",
       "['a',null,'NULL','q\\'\n']"},
      {"bool[]", "[0:1]={t,f}", "[true,false]", "[true,false]"},
      {"int4[]", "{}", "[]", "[]"},
  };
  for (const Case& c : cases) {
    const std::string mode = "encoding { " + c.mode + " }";
    EXPECT_EQ(Value("JSON", c.type, c.text, mode), Json(c.json)) << c.type << " " << c.text;
    EXPECT_EQ(Value("SIMPLE", c.type, c.text, mode), Json(c.simple)) << c.type << " " << c.text;
  }
  EXPECT_EQ(Value("STRING", "text[]", "{a,NULL}"), "[a, null]");
  EXPECT_EQ(Value("BYTES", "bytea", "\\x6869"), "hi");
  EXPECT_THAT(Value("JSON", "numeric(10:2)", "NaN"), StartsWith("undeliverable"));
  EXPECT_THAT(Value("JSON", "int4[]", "{{1},{2}}"), StartsWith("undeliverable"));
  EXPECT_THAT(Value("STRING", "numeric", "1"), StartsWith("config error"));
}

TEST(FormatsTest, ColumnSchemas) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"text!", "'type':'string','optional':false"},
      {"text = 'a'::text", "'type':'string','optional':true,'default':'a'"},
      {"text = NULL::text", "'type':'string','optional':true"},
      {"int8! = nextval('s'::regclass)", "'type':'int64','optional':false,'default':0"},
      {"int4 = '-1'::integer", "'type':'int32','optional':true,'default':-1"},
      {"text = 'it''s'::text", "'type':'string','optional':true,'default':'it`s'"},
      {"int4 = (1 + 2)", "'type':'int32','optional':true"},
      {"bool = true", "'type':'boolean','optional':true,'default':true"},
      {"timestamp = CURRENT_TIMESTAMP",
       "'type':'int64','optional':true,'name':'io.debezium.time.MicroTimestamp','version':1,"
       "'default':0"},
      {"numeric(10:2) = 1.5",
       "'type':'bytes','optional':true,'name':'org.apache.kafka.connect.data.Decimal','version':1,"
       "'parameters':{'scale':'2','connect.decimal.precision':'10'},'default':'AJY='"},
      {"mood",
       "'type':'string','optional':true,'name':'io.debezium.data.Enum','version':1,"
       "'parameters':{'allowed':'calm,very busy'}"},
      {"int4[]!", "'type':'array','items':{'type':'int32','optional':true},'optional':false"},
  };
  for (const auto& [type, schema] : cases) {
    EXPECT_EQ(Value("JSON_WITH_SCHEMA", type, "NULL"),
              Json("{'schema':{" + schema + "},'payload':null}"));
  }
}

TEST(FormatsTest, ValueFields) {
  const std::string fields =
      "source_name: 's' route { column: 'aggregatetype' regex: '.*' replacement: 'outbox.x' } "
      "value_fields { column: 'id' name: 'n' } columns { value_schema_version: 'id' } ";
  EXPECT_EQ(Value("JSON", "json", "{}", fields), Json("{'payload':'{}','n':1}"));
  EXPECT_EQ(Value("JSON_WITH_SCHEMA", "json", "{}", fields + "expand_json: true"),
            Json("{'schema':{'type':'struct','fields':[{'type':'struct','fields':[],"
                 "'optional':true,'name':'payload','field':'payload'},{'type':'int64',"
                 "'optional':true,'field':'n'}],'optional':false,'name':'s.public.outbox.o.Value',"
                 "'version':1},'payload':{'payload':{},'n':1}}"));
}

TEST(ExpansionTest, RewritesValidJsonAndQuotesTheRest) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {" { 'b' :\t[ true , null, [] ] ,\r\n'a':{} } ", "{'b':[true,null,[]],'a':{}}"},
      {"{'a':null,'b':[],'c':{'d':null}}", "{'c':{}}"},
      {"{'a':1,'b':2,'\\u0061':3,'b':null}", "{'a':3}"},
      {"['\\/\\u00e9\\u001f\\u0022\\ud83d\\ude9a😀\\udc00']",
       "['/é\\u001F\\'\\uD83D\\uDE9A\\uD83D\\uDE00\\uDC00']"},
      {"[-0,9223372036854775808,-0.0,1.10,1e2,0.001,0.0001,9999999.5,12345678.9,2e23,0e99]",
       "[0,9223372036854775808,-0.0,1.1,100.0,0.001,1.0E-4,9999999.5,1.23456789E7,2.0E23,0.0]"},
      {"[1.7976931348623157e308,0.30000000000000004,1.000000000000000000000]",
       "[1.7976931348623157E308,0.30000000000000004,1.0]"},
      {"[1e400,1e-400,0.30000000000000005,12345678901234567.89,1e99999999999]",
       "[1e400,1e-400,0.30000000000000005,12345678901234567.89,1e99999999999]"},
      {"'hi'", "'hi'"},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(Value("JSON", "text", Json(text), "expand_json: true"), Json(expected));
  }
  for (const char* text : {"", "{}x", "{'a':", "[1,]", "{'a':1,}", "{a:1}", "01", "1.", "-", "1e",
                           "+1", "tru", "'\\x'", "'\\u12'", "'\n'", "'a", "[1 2]", "[1}"}) {
    EXPECT_EQ(Value("JSON", "text", Json(text), "expand_json: true"),
              Value("JSON", "text", Json(text)));
  }
  EXPECT_EQ(Value("JSON", "jsonb", Json("{'a': null, 'b': []}"),
                  "expand_json: true keep_nulls: true keep_empty_arrays: true"),
            Json("{'a':null,'b':[]}"));
}

TEST(ExpansionTest, InfersSchemas) {
  const auto schema = [](const std::string& payload) {
    const std::string value = Value("JSON_WITH_SCHEMA", "json", Json(payload), "expand_json: true");
    return absl::StrReplaceAll(
        value.substr(10, value.find(R"(,"payload":)") - 10),
        {{R"(,"optional":true)", ""}, {R"("type":)", ""}, {R"("fields":)", ""}, {"\"", ""}});
  };
  EXPECT_EQ(schema("{'a':2147483648,'n':null,'o':{'b':[1.5]}}"),
            "{struct,[{int64,field:a},{struct,[{array,items:{double},field:b}],name:payload.o,"
            "field:o}],name:payload}");
  EXPECT_EQ(schema("[{'a':1},{'a':2},null]"),
            "{array,items:{struct,[{int32,field:a}],name:payload}}");
  EXPECT_EQ(schema("[{'a':1},{'b':true,'\\u0061':2.5}]"),
            "{array,items:{struct,[{double,field:a},{boolean,field:b}],optional:false,"
            "name:payload}}");
  EXPECT_EQ(schema("[[{'o':{}}]]"),
            "{array,items:{array,items:{struct,[{struct,[],name:o,field:o}]}}}");
  EXPECT_EQ(schema("[1,'x']"), "null");
  EXPECT_EQ(schema("NULL"), "{string,name:io.debezium.data.Json,version:1}");
  EXPECT_EQ(schema("{"), "{string,name:io.debezium.data.Json,version:1}");
}

TEST(ExpansionTest, Limits) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_THAT(Value("JSON_WITH_SCHEMA", "json", nested(1000), "expand_json: true"),
              HasSubstr(nested(1000)));
  EXPECT_THAT(Value("JSON", "json", nested(1001), "expand_json: true"),
              HasSubstr("nested more than 1000 levels"));

  // Every inner struct would repeat the long name.
  std::string wide = "{\"" + std::string(100'000, 'n') + "\":{";
  for (int i = 0; i < 1000; ++i) absl::StrAppend(&wide, i > 0 ? "," : "", "\"", i, "\":{}");
  wide += "}}";
  EXPECT_TRUE(Value("JSON_WITH_SCHEMA", "json", wide, "expand_json: true") ==
              R"({"schema":null,"payload":)" + wide + "}");
}

TEST(ExpansionTest, DamagedDocumentsExpandToAFixedPoint) {
  const std::string seed = Json(
      "{'a':[1,-2.50e+3,{'b':null,'b':[]},'x\\u00e9\\ud83d\\ude00😀\\n'],'long name':true,'c':{}}");
  const std::string alphabet = "{}[]\",:\\u0e-. \xf0";
  Table table(MakeConfig("expand_json: true encoding { value { format: JSON } }"),
              "id int8, aggregatetype text, aggregateid text, payload text");
  const auto expand = [&](const std::string& text) {
    table.Map({"1", "o", "k", text});
    return std::string(table.record.value.value_or(""));
  };
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same every run.
  for (int i = 0; i < 5000; ++i) {
    std::string text = seed;
    text.replace(random() % text.size(), random() % 4, 1, alphabet[random() % alphabet.size()]);
    const std::string once = expand(text);
    ASSERT_EQ(format::JsonDocument().Parse(once), format::JsonDocument::Outcome::kParsed) << text;
    ASSERT_EQ(expand(once), once) << text;
  }
}

}  // namespace
}  // namespace walpost::outbox
