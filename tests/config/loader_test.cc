#include "config/loader.h"

#include "absl/strings/str_replace.h"
#include "config/document.h"
#include "config/duration.h"
#include "config/files.h"
#include "config/render.h"
#include "config/schema.h"
#include "config/secrets.h"
#include "config/url_passwords.h"
#include "config/values.h"

namespace walpost::config {
namespace {

class LoaderTest : public FilesTest {
 protected:
  Sources Yaml(const std::string& text) { return {.file = Write("walpost.yaml", text)}; }
};

TEST_F(LoaderTest, AppliesDefaultsAndLeavesOptionalSectionsAbsent) {
  const Config config = Valid(Yaml("name:\nkafka:\n  create_topics:\n  properties: {}\n"));
  EXPECT_EQ(config.postgres().slot(), "walpost");
  EXPECT_EQ(config.outbox().tables(0), "public.outbox");
  EXPECT_EQ(config.outbox().columns().key(), "aggregateid");
  EXPECT_EQ(config.delivery().buffer(), 32U << 20);
  EXPECT_EQ(ToDuration(config.delivery().shutdown_timeout()), absl::Seconds(25));
  EXPECT_FALSE(config.kafka().has_create_topics());
  EXPECT_TRUE(Valid(Yaml("kafka: {create_topics: {}}")).kafka().has_create_topics());
}

TEST_F(LoaderTest, FlagsBeatTheEnvironmentWhichBeatsTheFile) {
  Sources sources = Yaml(R"(
name: file
postgres: {slot: file, publication: file}
kafka:
  brokers: [file:1]
  properties: {sasl.username: file, client: {id: file}}
  topic_groups:
    - include: ["a{1,2}"]
      create: {partitions: 3, config: {cleanup.policy: compact}}
outbox: {columns: {key: ""}}
)");
  sources.environment = {"WALPOST_NAME=env",
                         "WALPOST_POSTGRES_SLOT=env",
                         "WALPOST_POSTGRES_PUBLICATION=",
                         "WALPOST_POSTGRES_PASSWORD_COMMAND=echo a=b",
                         "WALPOST_KAFKA_BROKERS=a:1, b:2",
                         "WALPOST_KAFKA_PROPERTIES_SASL_USERNAME=env",
                         "WALPOST_KAFKA_TOPIC_GROUPS_0_CREATE_PARTITIONS=6",
                         "WALPOST_OUTBOX_HEADERS_EVENT__TYPE=type"};
  sources.overrides = {"name=first", "name=flag", "delivery.guarantee=Exactly-Once"};
  const Config config = Valid(sources);
  EXPECT_EQ(config.name(), "flag");
  EXPECT_EQ(config.postgres().slot(), "env");
  EXPECT_EQ(config.postgres().publication(), "file");
  EXPECT_EQ(config.postgres().password_command(), "echo a=b");
  ASSERT_EQ(config.kafka().brokers_size(), 2);
  EXPECT_EQ(config.kafka().brokers(1), "b:2");
  EXPECT_EQ(config.kafka().properties().at("sasl.username"), "env");
  EXPECT_EQ(config.kafka().properties().at("client.id"), "file");
  EXPECT_EQ(config.kafka().topic_groups(0).include(0), "a{1,2}");
  EXPECT_EQ(config.kafka().topic_groups(0).create().partitions(), 6);
  EXPECT_EQ(config.outbox().headers().at("event_type"), "type");
  EXPECT_EQ(config.outbox().columns().key(), "");
  EXPECT_EQ(config.delivery().guarantee(), DeliveryConfig::EXACTLY_ONCE);
}

TEST_F(LoaderTest, ReadsFilesAsPeopleSaveThem) {
  const std::string clean = ToYaml(Valid(Yaml("postgres: {slot: a}\ndelivery: {buffer: 1MiB}")));
  for (const char* text : {
           "\xEF\xBB\xBFpostgres:\r\n  slot: a\r\n\r\ndelivery:\r\n  buffer: 1 MB\r\n",
           "---\nPostgres:\n  SLOT: 'a'\n---\ndelivery.buffer: \"1048576\"\n---\n",
           R"({"postgres": {"slot": "a"}, "delivery": {"buffer": 1048576}})",
           "postgres:\r  slot: a\rdelivery:\r  buffer: 1MiB\r",
           "postgres: {<<: {slot: b}, slot: a}\ndelivery: {<<: [{buffer: 1Mi}]}",
       }) {
    EXPECT_EQ(ToYaml(Valid(Yaml(text))), clean) << text;
  }
}

TEST_F(LoaderTest, ReadsReferencesAtEachResolve) {
  const std::string secret = Write("secret", "first\r\n");
  Sources sources = Yaml("postgres:\n  password: ${file:" + secret + "}\n" +
                         "  slot: s_${properties:" + Write("p", "a.b = x") + ":a.b}\n" +
                         "delivery:\n  buffer: ${env:SIZE}\nname: $${env:A} ${a} ${env:B}");
  sources.environment = {"SIZE=2MiB", "B=${env:SIZE}"};
  const auto loader = service::ReadConfig(sources);
  ASSERT_TRUE(loader.ok()) << loader.status();
  const Config config = (*loader)->Resolve().value();
  EXPECT_EQ(config.postgres().password(), "first");
  EXPECT_EQ(config.postgres().slot(), "s_x");
  EXPECT_EQ(config.delivery().buffer(), 2U << 20);
  EXPECT_EQ(config.name(), "${env:A} ${a} ${env:SIZE}");
  Write("secret", "second");
  EXPECT_EQ((*loader)->Resolve()->postgres().password(), "second");
}

TEST_F(LoaderTest, WarnsOfUnknownVariables) {
  Sources sources = Yaml("name: ${env:WALPOST_MINE}");
  sources.environment = {"WALPOST_MINE=a", "WALPOST_POSTGRES_SLOTT=a", "PATH=/bin"};
  const auto loader = service::ReadConfig(sources);
  ASSERT_TRUE(loader.ok());
  ASSERT_EQ((*loader)->warnings().size(), 1U);
  EXPECT_TRUE(Holds((*loader)->warnings()[0], "did you mean WALPOST_POSTGRES_SLOT?"));
}

TEST_F(LoaderTest, NamesTheCauseAndNeverTheSecret) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i) {
    bomb += absl::StrFormat("a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\npostgres:\n  slto: a",
       R"(:3: unknown key "postgres.slto". Did you mean "postgres.slot")"},
      {"brokers: a", R"(Did you mean "kafka.brokers")"},
      {"references: {a: b}", "unknown key"},
      {"name: a\nname: b", ":2: key \"name\" appears twice"},
      {"postgres.slot: a\npostgres: {SLOT: b}", ":2: \"postgres.slot\" is set twice"},
      {"postgres: postgres://u:hunter2@h", "Set one such as postgres.url"},
      {"postgres: {password:hunter2}", "unknown key"},
      {"kafka: {properties: {sasl.password=hunter2}}", "has no value"},
      {"kafka: {properties: {sasl.password=hunter2: a}}", "not the name of a Kafka property"},
      {"kafka: {properties: {sasl.password=hunter2: [a]}}", "takes a plain value"},
      {"postgres:\n  password: !hunter2", ":2: YAML tags"},
      {"postgres:\n  password: *hunter2", ":2: invalid YAML"},
      {"postgres:\n  password: \"hunter2", "invalid YAML"},
      {"outbox:\n  topic: {type}", ":2: \"outbox.topic\" takes a plain value. Put quotes"},
      {"name: [a, b]", "\"name\" takes a plain value"},
      {"kafka: {topic_groups: {include: a}}", "must be a list"},
      {"kafka.topic_groups.1.include: a", "kafka.topic_groups.0 is not"},
      {"delivery: {buffer: 12}", "at least 1KiB"},
      {"delivery: {shutdown_timeout: 25}", "a duration such as 90s, not \"25\""},
      {"delivery: {max_blocked_keys: -1}", "a whole number"},
      {"delivery: {guarantee: twice}", "at_least_once or exactly_once"},
      {"delivery: {guarantee: exactly_once, on_undeliverable: quarantine}", "cannot be quarantine"},
      {"postgres: {slot: My-Slot}", ":1: postgres.slot cannot be \"My-Slot\""},
      {"kafka: {brokers: 'u:hunter2@a:1'}", "other than host:port"},
      {"kafka: {checkpoint_topic: a b}", "kafka.checkpoint_topic cannot be"},
      {"name: ${env:NOPE}", "environment variable \"NOPE\" is not set"},
      {"name: ${env:NOPE:-hunter2}", "is not set"},
      {"name: ${file:/no/such/file}", "No such file"},
      {"name: ${env:A", "closing brace"},
      {"name: \"a\\0b\"", "name must be text"},
      {"just text", "not a walpost configuration"},
      {R"({"name": "a", "config": {}})", "--debezium"},
      {"name: caf\xE9", "not UTF-8"},
      {"a: " + std::string(10'000, '['), "levels deep"},
      {"a: &a [*a]", "holds itself"},
      {"outbox: {topic: a, route: {column: type}}", "no effect beside outbox.route"},
      {bomb, "too many values"},
      {std::string(kLargestFile + 1, '#'), "larger than 1.0 MiB"},
  };
  for (const auto& [yaml, expected] : cases) {
    const std::string error = Refusal(Yaml(yaml));
    EXPECT_TRUE(Holds(error, expected));
    EXPECT_FALSE(Holds(error, "hunter2"));
  }
  EXPECT_FALSE(Holds(Refusal({.overrides = {"postgres.password:hunter2"}}), "hunter2"));
  EXPECT_TRUE(Holds(Refusal({.file = testing::TempDir()}), "Is a directory"));
}

TEST_F(LoaderTest, ReportsEveryProblemAtOnce) {
  Sources sources = Yaml("kafak: {a: 1, b: 2}\npostgres: {slot: A}");
  sources.environment = {"WALPOST_LOG_LEVEL=loud"};
  sources.overrides = {"kafka.properties.acks=1"};
  const std::string error = Refusal(sources);
  for (const char* part : {"4 problems", ":1: unknown key", ":2: postgres.slot",
                           "WALPOST_LOG_LEVEL: log.level", "command line: kafka.properties.acks"}) {
    EXPECT_TRUE(Holds(error, part));
  }
}

TEST_F(LoaderTest, RefusesOnlyPropertiesThatBreakAGuarantee) {
  const auto with = [](const std::string& property) {
    return Sources{.overrides = {"kafka.properties." + property}};
  };
  for (const std::string property :
       {"acks=1", "request.required.acks=0", "topic.acks=1", "ACKS=1", "enable.idempotence=false",
        "enable.gapless.guarantee=0", "max.in.flight=5", "message.send.max.retries=3",
        "delivery.timeout.ms=1000", "delivery.report.only.error=true", "transactional.id=a",
        "partitioner=random", "isolation.level=read_uncommitted", "metadata.broker.list=a:1"}) {
    EXPECT_TRUE(Holds(Refusal(with(property)), property.substr(0, property.find('='))));
  }
  for (const char* property :
       {"acks=all", "acks=-1", "enable.idempotence=TRUE", "message.timeout.ms=0", "linger.ms=20"}) {
    EXPECT_EQ(Valid(with(property)).kafka().properties_size(), 1);
  }
}

TEST_F(LoaderTest, RendersNoSecretAndReadsBackWhatItWrote) {
  Sources sources = Yaml(R"(
name: "null"
postgres: {url: "postgres://app:hunter2@db/orders", slot: "${env:SLOT}"}
kafka:
  brokers: [a:1, "${env:BROKER}"]
  token_command: echo hunter2
  create_topics: {}
  topic_groups: [{include: ['\d{1,2}', "$${env:X}"], create: {partitions: 3}}]
  properties: {sasl.username: app, sasl.password: hunter2, new.thing: hunter2,
               ssl.key.password: "${env:KEY}"}
outbox: {tables: [], columns: {key: ""}}
delivery: {buffer: 1025, shutdown_timeout: 1.5s}
)");
  sources.environment = {"SLOT=hunter2", "BROKER=hunter2", "KEY=hunter2key"};
  const Config config = Valid(sources);
  EXPECT_EQ(SecretsOf(config), (std::vector<std::string>{"echo hunter2", "hunter2key", "hunter2"}));
  const std::string file = ToYaml(config, {.defaults = false, .secrets = RenderOptions::kOmitted});
  for (const std::string& text : {ToYaml(config), ToJson(config), file}) {
    EXPECT_FALSE(Holds(text, "hunter2"));
    EXPECT_TRUE(Holds(text, "${env:KEY}"));
  }
  EXPECT_TRUE(Holds(ToJson(config), "\"partitions\": 3"));
  EXPECT_TRUE(Holds(file, "WALPOST_KAFKA_PROPERTIES_SASL_PASSWORD"));
  EXPECT_FALSE(Holds(file, "publication"));

  sources.file = Write("again.yaml", file);
  sources.overrides = {"postgres.url=postgres://app:hunter2@db/orders",
                       "kafka.token_command=echo hunter2", "kafka.properties.new.thing=hunter2",
                       "kafka.properties.sasl.password=hunter2"};
  EXPECT_EQ(Valid(sources).DebugString(), config.DebugString());
}

TEST(UrlPasswordsTest, FindsThemEvenInMalformedText) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"postgres://u:hunter2@h:5432/d", "postgres://u@h:5432/d"},
      {"postgres://u:a%zzhunter2@h/d", "postgres://u@h/d"},
      {"postgres://u:a@b/c?hunter2@h/d", "postgres://u@h/d"},
      {"postgres://u:12/hunter2@h/d", "postgres://u@h/d"},
      {"postgres://u:a?b=hunter2@h/d", "postgres://u@h/d"},
      {"postgres://u@server:hunter2@h/d", "postgres://u@server@h/d"},
      {"postgres://u:hunter2", "postgres://u"},
      {"u:hunter2@h/d", "u@h/d"},
      {"jdbc:postgresql://h/d?user=u&password=hunter2", "jdbc:postgresql://h/d?user=u"},
      {"postgres://h/d?password=a&hunter2&sslmode=require", "postgres://h/d?sslmode=require"},
      {"postgres://h/d?password=hunter2&sslpassword=hunter2", "postgres://h/d"},
      {"host=h password=hunter2 dbname=d", "host=h dbname=d"},
      {"host=h PASSWORD = 'a \\' b=hunter2' dbname=d", "host=h dbname=d"},
      {"host=h password=a hunter2 dbname=d", "host=h dbname=d"},
      {"host=h password='a b=hunter2", "host=h"},
      {"password=a://b:hunter2@c", ""},
      {"Host=h;Password=hunter2", "Host=h"},
  };
  for (const auto& [url, without] : cases) {
    EXPECT_EQ(RemovePasswords(url), without);
    EXPECT_EQ(MaskPasswords(url).find("hunter2"), std::string::npos) << url;
  }
  for (const std::string url :
       {"postgres://u@h:5432,[::1]:5433/d?user=a@b", "host=::1 passfile=/p", "postgres:///d",
        "postgres://u:${env:P}@${env:H}:${env:PORT}/d", "host=h password='${file:/p}'",
        "host=passport dbname=secrets user=u"}) {
    EXPECT_EQ(MaskPasswords(url), url);
  }
  EXPECT_EQ(PasswordsIn("postgres://u:a%40b@h").back(), "a@b");
}

TEST(SchemaTest, EveryKeyHasHelpAValidDefaultAndItsOwnVariable) {
  for (const auto& [key, field] : AllKeys()) {
    EXPECT_NE(OptionsOf(*field).help(), "") << key;
    const std::string name = field->is_map() ? key + ".a_b.c" : key;
    EXPECT_EQ(KeyOfVariable(VariableOfKey(name)), name);
    if (OptionsOf(*field).default_().empty()) continue;
    const std::unique_ptr<Message> section(google::protobuf::MessageFactory::generated_factory()
                                               ->GetPrototype(field->containing_type())
                                               ->New());
    EXPECT_TRUE(SetValue(*section, *field, OptionsOf(*field).default_())) << key;
  }
}

// The part of the page after its "Reference" heading is written from the schema.
TEST(SchemaTest, TheReferencePageIsCurrent) {
  const std::string path = "docs/configuration.md";
  const std::string heading = "\n## Reference\n";
  const std::string page = ReadFile(path).value();
  std::string current = page.substr(0, page.find(heading)) + heading;
  std::string section = "none yet";
  for (const auto& [key, field] : AllKeys()) {
    const size_t dot = key.find('.');
    if (const std::string top = dot == std::string::npos ? "" : key.substr(0, dot);
        top != section) {
      section = top;
      current += "\n" + (top.empty() ? "" : "### " + top + "\n\n") +
                 "| Key | Default | Meaning |\n|---|---|---|\n";
    }
    const Key& options = OptionsOf(*field);
    std::string notes;
    if (field->is_repeated()) notes = field->is_map() ? " A map." : " A list.";
    if (!field->is_map() && field->cpp_type() != Field::CPPTYPE_STRING) {
      notes += " Takes " + Expected(*field) + ".";
    }
    current += absl::StrFormat(
        "| `%s` | %s | %s%s%s |\n", absl::StrReplaceAll(key, {{".0.", ".N."}}),
        options.default_().empty() ? "" : "`" + options.default_() + "`",
        absl::StrReplaceAll(options.help(), {{"<", "\\<"}, {"|", "\\|"}, {"*", "\\*"}}), notes,
        options.secret() ? " Secret." : "");
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): this program has one thread.
  if (std::getenv("UPDATE_DOCS") != nullptr) std::ofstream(path) << current;
  EXPECT_TRUE(ReadFile(path).value() == current)
      << path << " is out of date. From the project's root, run: UPDATE_DOCS=1 build/config_test";
}

}  // namespace
}  // namespace walpost::config
