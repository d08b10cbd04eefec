// Encryption and envelopes, and reading the payload back out of both.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "format/key_file.h"
#include "outbox/fixture.h"
#include "outbox/payload_reader.h"
#include "support/process.h"
#include "walpost/event.pb.h"

namespace walpost::outbox {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* kColumns =
    "id int8, aggregatetype text, aggregateid text, payload jsonb, type text, schema_version int4, "
    "traceparent text";
constexpr const char* kPayload = R"({"card": {"number": "secret", "cvc": 123}, "n": 1})";

Values Row(const std::string& payload) { return {"1", "o", "k", payload, "Paid", "2", "00-ab"}; }

std::string Jwk(const std::string& id, char digit) {
  return R"({"kty":"oct","kid":")" + id + R"(","k":")" + std::string(42, digit) + R"(A"})";
}

class EncryptionTest : public testing::Test {
 protected:
  void SetUp() override { WriteKeys(Jwk("one", 'a')); }

  void WriteKeys(const std::string& keys) { folder_.Write("keys", "{\"keys\":[" + keys + "]}"); }
  Config Encrypting(const std::string& fields = "", std::string_view outbox = "") const {
    return MakeConfig(outbox, "encryption { key_file: '" + key_file() + "' " + fields + " }");
  }
  std::string Read(const Record& record) const {
    const auto reader = PayloadReader::Create(Encrypting());
    const absl::StatusOr<Bytes> payload = (*reader)->Read(record);
    return payload.ok() ? std::string(payload->value_or("NULL")) : Show(payload.status());
  }

  std::string folder() const { return folder_.path(); }
  std::string key_file() const { return folder_.Path("keys"); }

 private:
  test::ScratchDir folder_;
};

TEST_F(EncryptionTest, EveryFormHidesThePayloadAndGivesItBack) {
  for (const char* fields : {"", "fields: 'card.number' fields: 'card.cvc'", "fields: 'card'"}) {
    for (const char* envelope : {"", "envelope: CLOUDEVENTS", "envelope: PROTOBUF"}) {
      Table table(Encrypting(fields, envelope), kColumns);
      EXPECT_THAT(table.Map(Row(kPayload)), AllOf(StartsWith("outbox."), Not(HasSubstr("secret"))));
      EXPECT_EQ(Read(table.record), kPayload) << fields << envelope;
      table.Map(Row("NULL"));
      EXPECT_EQ(Read(table.record), "NULL");
    }
  }
  Table table(Encrypting(), kColumns);
  table.Map(Row(""));
  EXPECT_EQ(Read(table.record), "");
  EXPECT_EQ(Read({.value = kPayload}), kPayload);
}

TEST_F(EncryptionTest, HeadersLeadToJustWhatWasEncrypted) {
  struct Case {
    std::string path;
    std::string payload;
    std::string headers;
  };
  std::string many = "{";
  for (int i = 0; i < 100; ++i) absl::StrAppendFormat(&many, R"("k%d":"{\"a\":\"secret\"}",)", i);
  const std::vector<Case> cases = {
      {"a.b", R"({"a": {"c": 1}})", ""},
      {"$.a.b", R"({"a": {"b": "secret"}})", "v1:$.a.b "},
      {"payload.a", R"({"a": "secret", "payload": {"a": "secret"}})", "v1:a v1:payload.a "},
      {"payload", R"({"a": "secret"})", "v1:* "},
      {"l.a_b", R"({"L": [{"aB": "secret"}, {"A_B": "secret"}, {"aB": 1}]})", "v1:L.aB v1:L.A_B "},
      {"a.b", R"({"a": " {\u0022b\":\n\"secret \ud800 \/\"}"})", "v1:a "},
      {"a.b", R"({"a": "\"{\\\"b\\\": \\\"secret\\\"}\""})", "v1:a "},
      {"a.b", R"({"a": "{'b': 'secret', 'c': None}"})", "v1:a "},
      {"a.b", R"({"a": "{\"c\": 1}"})", ""},
      {"a.b", R"({"a": ["{\"b\": \"secret\"}", 1]})", "v1:a[*] "},
      {"a.b", R"({"a": "{\"b\": \"secret\"}", "a": {"b": "secret"}, "a": 1})", "v1:a "},
      {"*.b", R"({"x.y": "{\"b\": \"secret\"}", "n": 1})", R"(v1:["x.y"] )"},
      {"*.b", R"({"\"]']": "{\"b\": \"secret\"}", "n": 1})", "v1:[*] "},
      {"a", R"( "{\"a\": \"secret\"}" )", "v1:$ "},
      {"*.a", many + R"("n":1})", "v1:* "},
      // A name inside what is encrypted must not show in a header.
      {"a' fields: 'a.*.b", R"({"a": {"secret": "{\"b\": 1}"}})", "v1:a "},
  };
  for (const Case& test : cases) {
    Table table(Encrypting("fields: '" + test.path + "'"), kColumns);
    EXPECT_THAT(table.Map(Row(test.payload)),
                AllOf(StartsWith("outbox."), Not(HasSubstr("secret"))));
    std::string headers;
    for (const Header& header : table.record.headers) {
      if (header.name == "walpost.encrypted") headers.append(header.value.value_or("")).append(" ");
    }
    EXPECT_EQ(headers, test.headers) << test.payload;
    EXPECT_EQ(Read(table.record), test.payload);
  }
}

TEST_F(EncryptionTest, OpensWhatTheFirstReleaseEncrypted) {
  // It matched exactly, left the other spellings in the clear, and headed every path.
  const std::string value =
      R"({"pin": 3, "card": {"Number": 2, "number": ")"
      R"(eyJhbGciOiJkaXIiLCJlbmMiOiJBMjU2R0NNIiwia2lkIjoib25lIn0..)"
      R"(-mtvcvlJn7jfC4lO.56r7Akyx.JXlUwx7h62SWbnBMdQqgjw"}, "held": "{\"number\": 4}"})";
  const Record record{.value = value,
                      .headers = {{"walpost.encrypted", "v1:card.number"},
                                  {"walpost.encrypted", "v1:payload.pin"},
                                  {"walpost.encrypted", "v1:held.number"}}};
  EXPECT_EQ(Read(record),
            R"({"pin": 3, "card": {"Number": 2, "number": "4111"}, "held": "{\"number\": 4}"})");
}

TEST_F(EncryptionTest, OtherLibrariesReadEncryptedCloudEvents) {
  test::Args call = {"cloudevents_java", test::SourcePath("tests/outbox/ReadEvent.java"),
                     key_file()};
  for (const char* fields : {"", "fields: 'card.number' fields: 'n'"}) {
    Table table(Encrypting(fields, "envelope: CLOUDEVENTS"), kColumns);
    table.Map(Row(kPayload));
    std::string& lines = call.emplace_back(table.record.value.value_or(""));
    for (const Header& header : table.record.headers) {
      absl::StrAppendFormat(&lines, "\n%s=%s", header.name, header.value.value_or(""));
    }
    WriteKeys(Jwk("two", 'b') + "," + Jwk("one", 'a'));
  }
  const test::Outcome read =
      test::RunCommand(test::ServerCommand(call), {.directory = folder()}, test::kFetchPatience);
  const std::string event = "1.0 1 /public/outbox Paid k 2023-11-14T22:13:20.123Z 2 application/";
  EXPECT_EQ(read.out, event + "jose one(" + kPayload + ")\n" + event +
                          R"(json {"card": {"number": two("secret"), "cvc": 123}, "n": two(1)})"
                          "\n")
      << read.err;
}

TEST_F(EncryptionTest, NoncesDoNotRepeat) {
  Table table(Encrypting(), kColumns);
  std::set<std::string> values;
  for (int i = 0; i < 1000; ++i) values.insert(table.Map(Row("{}")));
  EXPECT_EQ(values.size(), 1000);
}

TEST_F(EncryptionTest, AnUndeliverableRecordHoldsNoPlaintext) {
  Table table(Encrypting("fields: 'card'"), kColumns);
  for (const char* payload : {"secret", R"("secret")", R"("{\"card\": \"secret")"}) {
    EXPECT_THAT(table.Map(Row(payload)),
                AllOf(StartsWith("undeliverable: cannot encrypt"), Not(HasSubstr("secret"))));
    EXPECT_EQ(table.record.value, std::nullopt);
  }
  Values row = Row(kPayload);
  row[1] = "no topic";
  EXPECT_THAT(table.Map(row), StartsWith("undeliverable"));
  EXPECT_THAT(std::string(table.record.value.value_or("secret")), Not(HasSubstr("secret")));
}

TEST_F(EncryptionTest, RefusesSettingsThatWouldSendFieldsInTheClear) {
  for (const Config& config : {MakeConfig("", "encryption { fields: 'a' }"),
                               Encrypting("fields: 'a'", "encoding { value { format: JSON } }"),
                               Encrypting("fields: 'a..b'")}) {
    EXPECT_THAT(Show(MakeMapper(config).status()), HasSubstr("encryption.fields"));
  }
  EXPECT_THAT(Show(MakeMapper(MakeConfig("", "encryption { key_file: '/nope' }")).status()),
              StartsWith(R"(config error: cannot use key file "/nope": No such file)"));
}

TEST_F(EncryptionTest, NoticesAWrongKeyAndAnyChangedByte) {
  Table table(Encrypting(), kColumns);
  table.Map(Row(kPayload));
  const std::string token(table.record.value.value_or(""));
  for (size_t i = 0; i < token.size(); ++i) {
    std::string changed = token;
    changed[i] = changed[i] >= 'a' && changed[i] <= 'z' ? 'A' : 'g';
    Record record = table.record;
    record.value = changed;
    EXPECT_THAT(Read(record), StartsWith("undeliverable: cannot decrypt")) << i;
  }
  WriteKeys(Jwk("one", 'b'));
  EXPECT_THAT(Read(table.record), HasSubstr("key is wrong"));
  WriteKeys(Jwk("two", 'a'));
  EXPECT_THAT(Read(table.record), HasSubstr(R"(has no key "one")"));
}

TEST_F(EncryptionTest, KeysRotateWithoutARestart) {
  Table table(Encrypting(), kColumns);
  const auto reader = *PayloadReader::Create(Encrypting());
  const auto header = [&] {
    table.Map(Row("{}"));
    const std::string_view token = table.record.value.value_or("");
    return std::string(token.substr(0, token.find('.')));
  };
  const std::string first = header();
  WriteKeys(Jwk("two", 'b') + "," + Jwk("one", 'a'));
  for (const absl::Time deadline = absl::Now() + absl::Seconds(20); header() == first;) {
    ASSERT_LT(absl::Now(), deadline);
    absl::SleepFor(absl::Milliseconds(20));
  }
  EXPECT_EQ(reader->Read(table.record).value_or("error"), "{}");
}

TEST_F(EncryptionTest, ABrokenKeyFileLeavesTheLastKeysInUse) {
  const auto file = *format::KeyFile::Open(key_file());
  WriteKeys("{");
  EXPECT_EQ(file->Fresh()->front().id, "one");
}

TEST(EnvelopeTest, CloudEvents) {
  Table table(MakeConfig("envelope: CLOUDEVENTS"), kColumns);
  EXPECT_EQ(table.Map(Row("{}")),
            "outbox.event.o | k | {} | id=1 schema_version=2 traceparent=00-ab ce_specversion=1.0 "
            "ce_id=1 ce_source=/public/outbox ce_type=Paid ce_time=2023-11-14T22:13:20.123Z "
            "ce_subject=k ce_aggregatetype=o ce_schemaversion=2 ce_traceparent=00-ab "
            "content-type=application/json");
  EXPECT_THAT(table.Map({"1", "o", "k", "{}", "NULL", "2", "NULL"}), StartsWith("undeliverable"));
}

TEST(EnvelopeTest, Protobuf) {
  Table table(MakeConfig("envelope: PROTOBUF"), kColumns);
  table.Map(Row("{}"));
  Event event;
  ASSERT_TRUE(event.ParseFromString(std::string(table.record.value.value_or(""))));
  EXPECT_EQ(event.id() + event.type() + event.aggregate_type() + event.aggregate_id() +
                event.schema_version() + event.payload() + event.content_type(),
            "1Paidok2{}application/json");
  EXPECT_EQ(event.commit_time().seconds(), 1'700'000'000);
  EXPECT_EQ(event.commit_time().nanos(), 123'000'000);
  EXPECT_EQ(event.position().commit_lsn(), 4096);
  EXPECT_EQ(event.position().ordinal(), 2);
}

}  // namespace
}  // namespace walpost::outbox
