#include "absl/strings/str_join.h"
#include "config/document.h"
#include "config/files.h"
#include "config/render.h"
#include "debezium/import/jaas.h"
#include "debezium/import/key_stores.h"
#include "support/debezium_case.h"
#include "support/process.h"

namespace walpost::config {
namespace {

constexpr const char* kConnector = R"(name=orders
connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
topic.prefix=shop
database.hostname=db
database.port=5432
database.password=hunter2
table.include.list=public\\.outbox
transforms=outbox
transforms.outbox.type=io.debezium.transforms.outbox.EventRouter
transforms.outbox.table.expand.json.payload=true
)";
constexpr const char* kWorker = R"(bootstrap.servers=a:9092, b:9092
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
offset.storage.topic=connect-cluster-offsets
)";
constexpr const char* kStrimzi = R"(apiVersion: v1
kind: ConfigMap
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnect
metadata: {name: other}
spec: {bootstrapServers: "wrong:9092"}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata: {name: sink}
spec: {class: org.example.SinkConnector}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata:
  name: orders
  labels: {strimzi.io/cluster: main}
spec:
  class: io.debezium.connector.postgresql.PostgresConnector
  config:
    plugin.name: pgoutput
    topic.prefix: shop
    database.hostname: db
    database.port: 5432
    database.password: hunter2
    table.include.list: public\.outbox
    transforms: outbox
    transforms.outbox.type: io.debezium.transforms.outbox.EventRouter
    transforms.outbox.table.expand.json.payload: true
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnect
metadata: {name: main}
spec:
  bootstrapServers: a:9092,b:9092
  config:
    value.converter.schemas.enable: false
)";

class DebeziumTest : public FilesTest {
 protected:
  // Lines added to the connector's file and the worker's.
  Sources With(const std::string& connector, const std::string& worker = "") {
    return {.debezium_files = {Write("connector.properties", kConnector + connector),
                               Write("worker.properties", kWorker + worker)}};
  }
  static std::string Import(const Sources& sources) {
    return ToYaml(Valid(sources), {.defaults = false, .secrets = RenderOptions::kOmitted});
  }
  static std::string Warnings(const Sources& sources) {
    const auto loader = service::ReadConfig(sources);
    return loader.ok() ? absl::StrJoin((*loader)->warnings(), "\n") : OneLine(loader.status());
  }
  static std::map<std::string, std::string> Properties(const Sources& sources) {
    const Config config = Valid(sources);
    return {config.kafka().properties().begin(), config.kafka().properties().end()};
  }
};

TEST_F(DebeziumTest, KeepsDebeziumsDefaults) {
  const Config config = Valid({.debezium_files = {Write("c.properties", kConnector)}});
  EXPECT_EQ(config.postgres().url(), "host=db port=5432");
  EXPECT_EQ(config.postgres().password(), "hunter2");
  EXPECT_EQ(config.postgres().slot(), "debezium");
  EXPECT_EQ(config.postgres().publication(), "dbz_publication");
  EXPECT_EQ(config.postgres().existing_rows(), PostgresConfig::SEND);
  EXPECT_EQ(config.outbox().include().tables(0), "public\\.outbox");
  EXPECT_EQ(config.outbox().encoding().key().format(), OutboxConfig::Encoder::JSON_WITH_SCHEMA);
  EXPECT_EQ(config.outbox().encoding().headers().format(), OutboxConfig::Encoder::SIMPLE);
  EXPECT_TRUE(config.outbox().context_headers());
  EXPECT_FALSE(config.kafka().has_create_topics());
  EXPECT_EQ(config.debezium().connector(), "orders");
}

TEST_F(DebeziumTest, EveryShapeGivesTheSameConfiguration) {
  const std::string expected = Valid(With("")).DebugString();
  const std::string members = R"(
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput", "topic.prefix": "old", "topic.prefix": "shop",
    "database.hostname": "db", "database.port": 5432, "database.password": "hunter2",
    "table.include.list": "public\\.outbox", "transforms": " outbox ", "slot.name": null,
    "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
    "transforms.outbox.table.expand.json.payload": true})";
  const std::string worker = Write("w", kWorker);
  for (const std::vector<std::string>& files : std::vector<std::vector<std::string>>{
           {worker, Write("flat", R"({"name": "orders",)" + members)},
           {worker, Write("wrapped",
                          "\xEF\xBB\xBF\r\n{\"name\": \"orders\", \"config\": {" + members + "}")},
           {Write("strimzi", kStrimzi)},
       }) {
    EXPECT_EQ(Valid({.debezium_files = files}).DebugString(), expected) << files.back();
  }
}

TEST_F(DebeziumTest, ReadsDebeziumServer) {
  const Config config = Valid({.debezium_files = {Write("application.properties", R"(
debezium.sink.type=kafka
debezium.sink.kafka.producer.bootstrap.servers=${BROKERS:${fallback}}
fallback=a:9092
debezium.sink.kafka.producer.key.serializer=org.apache.kafka.common.serialization.StringSerializer
debezium.source.connector.class=io.debezium.connector.postgresql.PostgresConnector
debezium.source.topic.prefix=dev
%prod.debezium.source.topic.prefix=shop
debezium.source.database.password=${PASSWORD}
debezium.format.key=simplestring
debezium.format.value.schemas.enable=false
debezium.transforms=outbox
debezium.transforms.outbox.type=io.debezium.transforms.outbox.EventRouter
debezium.transforms.outbox.route.topic.replacement=$${routedByValue}.events
debezium.transforms.outbox.table.field.event.timestamp=at
)")},
                               .environment = {"PASSWORD=p", "DEBEZIUM_SOURCE_SLOT_NAME=s"}});
  EXPECT_EQ(config.kafka().brokers(0), "a:9092");
  EXPECT_EQ(config.postgres().password(), "p");
  EXPECT_EQ(config.postgres().slot(), "s");
  EXPECT_EQ(config.outbox().source_name(), "shop");
  EXPECT_EQ(config.outbox().route().replacement(), "${routedByValue}.events");
  EXPECT_EQ(config.outbox().columns().timestamp(), "");
  const auto& encoding = config.outbox().encoding();
  EXPECT_EQ(encoding.key().format(), OutboxConfig::Encoder::STRING);
  EXPECT_EQ(encoding.value().format(), OutboxConfig::Encoder::JSON);
  EXPECT_EQ(encoding.headers().format(), OutboxConfig::Encoder::JSON_WITH_SCHEMA);
}

TEST_F(DebeziumTest, HonoursOptions) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"publication.name=OutboxPub", "publication: outboxpub"},
      {"publication.autocreate.mode=Disabled", "create_publication: false"},
      {"snapshot.mode=never", "existing_rows: skip"},
      {"exactly.once.support=required", "guarantee: exactly_once"},
      {"slot.drop.on.stop=TRUE", "drops_slot_on_stop: true"},
      {"database.user=o'b\ndriver.sslmode=VERIFY-FULL", R"(user='o\\'b' sslmode=verify-full)"},
      {"table.include.list=a{1\\\\,2}, b", R"(tables: ["a{1,2}", b])"},
      {"producer.override.bootstrap.servers=c:1", R"(brokers: ["c:1"])"},
      {"producer.override.max.request.size=5000000", "message.max.bytes: 5000000"},
      {"topic.creation.default.partitions=-1", "create_topics: {}"},
      {"topic.creation.default.partitions=3\ntopic.creation.groups=g\n"
       "topic.creation.g.include=a.*\ntopic.creation.g.cleanup.policy=compact",
       "- include: [\"a.*\"]\n      create:\n        partitions: 3\n        config:\n"
       "          cleanup.policy: compact"},
      {"transforms=outbox,f\ntransforms.f.type=Filter\ntransforms.f.predicate=p\n"
       "transforms.f.negate=true\npredicates.p.type=HasHeaderKey\npredicates.p.name=h",
       "- action: drop\n      when:\n        header: h\n        negate: true"},
  };
  for (const auto& [lines, expected] : cases) EXPECT_TRUE(Holds(Import(With(lines)), expected));
}

TEST_F(DebeziumTest, NamesOptionsThatItDoesNotUse) {
  const std::string warnings =
      Warnings(With("heartbeat.interval.ms=1\nproducer.override.acks=1\ntable.inclde.list="
                    "a\nerrors.tolerance=all\n"
                    "key.converter.schemas.enable=false",
                    "plugin.path=/a"));
  for (
      const char* part :
      {R"(not needed by walpost: "heartbeat.interval.ms", "plugin.path", "producer.override.acks")",
       R"(:14: "table.inclde.list": ignored)", R"("errors.tolerance": walpost halts)",
       R"("key.converter.schemas.enable": ignored)"}) {
    EXPECT_TRUE(Holds(warnings, part));
  }
}

TEST_F(DebeziumTest, RefusesByNameAllAtOnce) {
  const std::vector<std::string> lines = {
      "value.converter=io.confluent.connect.avro.AvroConverter",
      "snapshot.mode=initial_only",
      "time.precision.mode=structured",
      "skipped.operations=c",
      "provide.transaction.metadata=true",
      "column.truncate.to.5.chars=a",
      "signal.data.collection=a",
      "post.processors=a",
      "transforms.outbox.table.fields.additional.placement=a:footer",
      "transforms.outbox.route.tombstone.on.empty.payload=maybe",
      "transforms.cast.type=org.apache.kafka.connect.transforms.Cast$Value",
      "producer.override.partitioner.class=a.B",
      "database.sslfactory=a.B",
      "slot.name=Upper",
  };
  const std::string error = Refusal(With(absl::StrJoin(lines, "\n") + "\ntransforms=outbox,cast\n" +
                                         "column.mask.hash.SHA-256.with.salt.hunter2=a"));
  for (int number = 12; const std::string& line : lines) {
    EXPECT_TRUE(Holds(error, absl::StrFormat("connector.properties:%d: ", number++)));
    EXPECT_TRUE(Holds(error, '"' + line.substr(0, line.find('=')) + '"'));
  }
  EXPECT_FALSE(Holds(error, "hunter2"));
  EXPECT_TRUE(Holds(Refusal(With("transforms=")), "plain table changes"));
  EXPECT_TRUE(Holds(Refusal(With("connector.class=a.MySqlConnector")), "only Debezium's Postgres"));
}

TEST_F(DebeziumTest, SaysWhatIsWrongWithAFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{\n\"database.password\": \"hunter2\\q\"}", "file:2: invalid JSON"},
      {"{\"a\":" + std::string(10'000, '['), "levels deep"},
      {"a=b\nc=\\u12", "file:2: invalid \\u escape"},
      {"postgres:\n  url: a", "neither a connector nor a worker"},
      {kWorker, "none of the files holds a connector"},
      {std::string(kStrimzi) + "---\n" + kStrimzi, "more than one connector"},
      {"debezium.source.a=${b}${b}\nb=${debezium.source.a}", "without end"},
  };
  for (const auto& [text, expected] : cases) {
    const std::string error = Refusal({.debezium_files = {Write("file", text)}});
    EXPECT_TRUE(Holds(error, expected));
    EXPECT_FALSE(Holds(error, "hunter2"));
  }
}

TEST_F(DebeziumTest, ReadsConfigProvidersAgainAtEachResolve) {
  const auto login = [&](const std::string& password) {
    return Write("login",
                 "jaas=M required username=app password=\"" + password + "\";\npw=" + password);
  };
  const std::string path = login("first");
  Sources sources =
      With("database.password=${vault:" + path + ":pw}\nslot.name=${env:SLOT}\n" +
               "database.user=${secrets:prod/db-login:user}",
           "config.providers=vault\nconfig.providers.vault.class=a.FileConfigProvider\n"
           "producer.security.protocol=SASL_SSL\nproducer.sasl.mechanism=PLAIN\n"
           "producer.sasl.jaas.config=${vault:" +
               path + ":jaas}");
  EXPECT_TRUE(Holds(Refusal(sources), R"(provider "secrets", and reads variable DB_LOGIN_USER)"));
  sources.tolerate_unreadable_references = true;
  const std::string imported = Import(sources);
  EXPECT_TRUE(Holds(imported, "${properties:" + path + ":pw}"));
  EXPECT_TRUE(Holds(imported, "${env:SLOT}"));
  EXPECT_FALSE(Holds(imported, "first"));

  sources.environment = {"SLOT=s", "DB_LOGIN_USER=u"};
  const auto loader = service::ReadConfig(sources).value();
  login("second");
  const Config config = loader->Resolve().value();
  EXPECT_EQ(config.postgres().url(), "host=db port=5432 user='u'");
  EXPECT_EQ(config.postgres().password(), "second");
  EXPECT_EQ(config.kafka().properties().at("sasl.password"), "second");
}

TEST_F(DebeziumTest, TranslatesSaslAndTls) {
  const Sources sources = With("", R"(producer.security.protocol=SASL_SSL
producer.sasl.mechanism=SCRAM-SHA-512
producer.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username='app' \
    password="hunter2 \\"; x";
producer.ssl.truststore.type=PEM
producer.ssl.truststore.location=/ca.pem
producer.ssl.keystore.location=/client.p12
producer.ssl.keystore.password=hunter2
producer.ssl.endpoint.identification.algorithm=
)");
  EXPECT_EQ(Properties(sources), (std::map<std::string, std::string>{
                                     {"security.protocol", "SASL_SSL"},
                                     {"sasl.mechanism", "SCRAM-SHA-512"},
                                     {"sasl.username", "app"},
                                     {"sasl.password", "hunter2 \"; x"},
                                     {"ssl.ca.location", "/ca.pem"},
                                     {"ssl.keystore.location", "/client.p12"},
                                     {"ssl.keystore.password", "hunter2"},
                                     {"ssl.endpoint.identification.algorithm", "none"}}));
  EXPECT_FALSE(Holds(Import(sources) + Warnings(sources), "hunter2"));
  EXPECT_EQ(debezium::RestorePem("-----BEGIN A B----- YQ Yg== -----END A B-----"),
            "-----BEGIN A B-----\nYQ\nYg==\n-----END A B-----\n");
  EXPECT_FALSE(debezium::ParseJaas("M required password=\"open;"));
}

TEST_F(DebeziumTest, ASettingLiftsTheRefusalThatNamesIt) {
  Sources sources = With("",
                         "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM\n"
                         "ssl.truststore.location=/trust.jks");
  const std::string error = Refusal(sources);
  EXPECT_TRUE(Holds(error, "keytool -list -rfc -keystore \"/trust.jks\""));
  EXPECT_TRUE(Holds(error, "--set kafka.token_command"));
  sources.overrides = {"kafka.properties.ssl.ca.location=ca.pem", "kafka.token_command=a"};
  EXPECT_EQ(Properties(sources).at("sasl.mechanism"), "OAUTHBEARER");
}

TEST_F(DebeziumTest, ReadsAPkcs12TrustStoreWhateverItsName) {
  const std::string certificate = Write("ca.pem", "");
  const std::string store = Write("trust.jks", "");
  test::OutputOf({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=ca",
                  "-keyout", Write("ca.key", ""), "-out", certificate});
  test::OutputOf({"openssl", "pkcs12", "-export", "-nokeys", "-in", certificate, "-out", store,
                  "-passout", "pass:secret"});
  const std::string worker =
      "security.protocol=SSL\nssl.truststore.location=" + store + "\nssl.truststore.password=";
  EXPECT_EQ(Properties(With("", worker + "secret")).at("ssl.ca.pem"),
            ReadFile(certificate).value());
  EXPECT_TRUE(Holds(Refusal(With("", worker + "wrong")), "with the password given"));
}

TEST_F(DebeziumTest, TakesStrimzisSecretsFromVariables) {
  const std::string manifest = std::string(kStrimzi) + R"(
  tls: {trustedCertificates: [{secretName: ca, certificate: ca.crt}]}
  authentication:
    type: scram-sha-512
    username: app
    passwordSecret: {secretName: app-login, password: password}
)";
  EXPECT_EQ(Properties({.debezium_files = {Write("all.yaml", manifest)},
                        .environment = {"CA_CA_CRT=pem", "APP_LOGIN_PASSWORD=a\"b"}}),
            (std::map<std::string, std::string>{{"security.protocol", "SASL_SSL"},
                                                {"sasl.mechanism", "SCRAM-SHA-512"},
                                                {"sasl.username", "app"},
                                                {"sasl.password", "a\"b"},
                                                {"ssl.ca.pem", "pem"}}));
}

TEST_F(DebeziumTest, ImportedYamlResolvesToTheSameConfigurationInEveryRecordedCase) {
  ASSERT_FALSE(test::DebeziumCaseNames().empty());
  for (const std::string& name : test::DebeziumCaseNames()) {
    SCOPED_TRACE(name);
    const Node recorded = test::ReadDebeziumCase(name);
    const Sources sources{.debezium_files = {Write("c.json", WriteJson(recorded["connector"])),
                                             Write("w.properties", test::WorkerOf(recorded))}};
    EXPECT_EQ(Valid({.file = Write("walpost.yaml", Import(sources))}).DebugString(),
              Valid(sources).DebugString());
  }
}

TEST(PropertiesTest, FollowsJavasRules) {
  const Node map = ParseProperties(
                       "# comment \\\n a = 1 \r\nb:2\rc 3\n! comment\nd\\=\\ e==\\t\\q\\\\\n"
                       "f=one, \\\r\n   #two\ng=\\u00e9\\uD83D\\uDE00\nh\ni=\\",
                       "file")
                       .value();
  std::string seen;
  for (const Node& member : map.children) {
    absl::StrAppendFormat(&seen, "%d[%s|%s]", member.line, member.name, member.text);
  }
  EXPECT_EQ(seen, "2[a|1 ]3[b|2]4[c|3]6[d= e|=\tq\\]7[f|one, #two]9[g|é😀]10[h|]11[i|]");
}

}  // namespace
}  // namespace walpost::config
