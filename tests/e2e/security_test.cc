// Each way of logging in, on real servers; and that no secret shows on the way.

#include "absl/strings/str_split.h"
#include "e2e/relay_fixture.h"
#include "support/kafka_cluster.h"

namespace walpost::test {
namespace {

class SecurityTest : public RunningRelayTest {
 protected:
  SecurityTest() { Issue("ca", "ca", {}); }

  std::string File(const std::string& name) const { return files_.Path(name); }
  std::string Pem(const std::string& name) const { return files_.Read(name); }
  void Write(const std::string& name, const std::string& content) const {
    files_.Write(name, content);
  }

  // Writes NAME.key and NAME.crt. A negative lifetime gives a certificate that has expired.
  void Issue(const std::string& name, const std::string& subject, const Args& extensions,
             int days = 2) const {
    const std::string key = File(name + ".key");
    Args request = {
        "openssl", "req",     "-newkey", "ec",    "-pkeyopt",      "ec_paramgen_curve:P-256",
        "-nodes",  "-keyout", key,       "-subj", "/CN=" + subject};
    for (const std::string& extension : extensions)
      request.insert(request.end(), {"-addext", extension});
    if (name == "ca") request.emplace_back("-x509");
    request.insert(request.end(), {"-out", File(name + (name == "ca" ? ".crt" : ".csr"))});
    OutputOf(request);
    if (name == "ca") return;
    OutputOf({"openssl", "x509", "-req", "-in", File(name + ".csr"), "-CA", File("ca.crt"),
              "-CAkey", File("ca.key"), "-copy_extensions", "copy", "-days", std::to_string(days),
              "-out", File(name + ".crt")});
  }

  static Args With(Args args, const Settings& settings) {
    for (const auto& [key, value] : settings) args.insert(args.end(), {"--set", key + "=" + value});
    return args;
  }
  void DeliverOne(const Settings& settings) {
    InsertEvents(1);
    const Outcome outcome =
        walpost().Must(With({"run", "--until-caught-up", "--set", "log.level=debug"}, settings));
    EXPECT_FALSE(absl::StrContains(outcome.out + outcome.err, "marker")) << outcome;
    ExpectEachOnce(++delivered_);
  }

 private:
  int delivered_ = 0;
  ScratchDir files_{"secrets"};
};

TEST_F(SecurityTest, PostgresWithVerifyFullScramAndAClientCertificate) {
  Issue("server", "db", {"subjectAltName=IP:127.0.0.1"});
  Issue("client", "relay", {});
  Issue("expired", "relay", {}, -1);
  PostgresServer server;
  Use(server);
  for (const char* name : {"server.crt", "server.key", "ca.crt"})
    server.WriteDataFile(name, Pem(name));
  server.WriteDataFile("pg_hba.conf",
                       "host all postgres 127.0.0.1/32 trust\nhostssl all relay 127.0.0.1/32 "
                       "scram-sha-256 clientcert=verify-full\n");
  server.Restart({{"ssl", "on"}, {"ssl_ca_file", "ca.crt"}});
  Init();
  db().Sql("CREATE ROLE relay LOGIN REPLICATION PASSWORD 'marker-one'");
  const auto login = [&](const std::string& host, const std::string& certificate) {
    return "hostaddr=127.0.0.1 host=" + host + " port=" + std::to_string(server.port()) +
           " user=relay dbname=" + name() + " sslmode=verify-full sslrootcert=" + File("ca.crt") +
           " sslcert=" + File(certificate + ".crt") + " sslkey=" + File(certificate + ".key");
  };
  walpost().flags[1] = login("127.0.0.1", "client");
  DeliverOne({{"postgres.password_command", "echo marker-one"}});
  ExpectError({"run", "--set", "postgres.password=wrong"}, 2, "did not accept the password");
  ExpectError({"run", "--set", "postgres.password_command=/no/such/command"}, 2,
              "could not be run");
  DeliverOne({{"postgres.password_command", "mkdir failed-once && exit 7; echo marker-one"}});
  ExpectError({"run", "--postgres", login("other.invalid", "client")}, 2, "another host name");
  ExpectError({"run", "--postgres", login("127.0.0.1", "expired")}, 2, "certificate has expired");

  Write("password", "marker-one\n");
  Process& relay = StartUntil(
      "streaming", {"run", "--set", "postgres.password=${file:" + File("password") + "}"});
  db().Sql(
      "ALTER ROLE relay PASSWORD 'marker-two'; SELECT pg_terminate_backend(pid) FROM "
      "pg_stat_activity WHERE usename = 'relay'");
  AwaitLog(relay, "did not accept the password");
  Write("password", "marker-two\n");
  InsertEvents(1);
  kafka().Await(Topic(), 2);
  EXPECT_FALSE(absl::StrContains(relay.err(), "marker"));
}

TEST_F(SecurityTest, KafkaWithMutualTlsAndEachSaslMechanism) {
  Issue("server", "broker", {"subjectAltName=IP:127.0.0.1"});
  Issue("client", "relay", {});
  Issue("expired", "relay", {}, -1);
  Write("keystore.pem", Pem("server.key") + Pem("server.crt"));
  const std::string listener = "listener.name.client.";
  const std::string module = "org.apache.kafka.common.security.";
  KafkaCluster cluster(
      {.settings = {{"--add-scram", "SCRAM-SHA-512=[name=relay,password=marker-scram]"},
                    {"ssl.keystore.type", "PEM"},
                    {"ssl.keystore.location", File("keystore.pem")},
                    {"ssl.truststore.type", "PEM"},
                    {"ssl.truststore.location", File("ca.crt")},
                    {listener + "ssl.client.auth", "required"},
                    {"sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-512,OAUTHBEARER"},
                    {listener + "plain.sasl.jaas.config",
                     module + "plain.PlainLoginModule required user_relay=\"marker-plain\";"},
                    {listener + "scram-sha-512.sasl.jaas.config",
                     module + "scram.ScramLoginModule required;"},
                    {listener + "oauthbearer.sasl.jaas.config",
                     module + "oauthbearer.OAuthBearerLoginModule required "
                              "unsecuredLoginStringClaim_sub=\"broker\";"}},
       .client_protocol = "SASL_SSL"});
  Use(cluster);
  Init();
  walpost().flags[3] = cluster.client_address();
  walpost().environment = {
      {"WALPOST_KAFKA_PROPERTIES_SECURITY_PROTOCOL", "sasl_ssl"},
      {"WALPOST_KAFKA_PROPERTIES_DEBUG", "all"},
      {"WALPOST_KAFKA_PROPERTIES_SSL_CA_LOCATION", File("ca.crt")},
      {"WALPOST_KAFKA_PROPERTIES_SSL_CERTIFICATE_LOCATION", File("client.crt")},
      {"WALPOST_KAFKA_PROPERTIES_SSL_KEY_LOCATION", File("client.key")}};
  const auto sasl = [](const std::string& mechanism, const std::string& password) {
    return Settings{{"kafka.properties.sasl.mechanism", mechanism},
                    {"kafka.properties.sasl.username", "relay"},
                    {"kafka.properties.sasl.password", password}};
  };
  DeliverOne(sasl("PLAIN", "marker-plain"));
  // Debian 12's own librdkafka, which scripts/matrix tries, cannot use SCRAM with Kafka 4.
  if (absl::StrContains(walpost().Must({"--version"}).out, "librdkafka 2.0.")) {
    ExpectError(With({"run"}, sasl("SCRAM-SHA-512", "marker-scram")), 2, "librdkafka 2.6.1");
    DeliverOne(sasl("PLAIN", "marker-plain"));
  } else {
    DeliverOne(sasl("SCRAM-SHA-512", "marker-scram"));
  }
  // An unsigned JWT: {"alg":"none"} and {"sub":"relay","exp":4000000000}.
  DeliverOne({{"kafka.token_command",
               "echo eyJhbGciOiJub25lIn0.eyJzdWIiOiJyZWxheSIsImV4cCI6NDAwMDAwMDAwMH0."}});
  ExpectError(With({"run"}, sasl("PLAIN", "wrong")), 2, "did not accept the login");
  const Args plain = With({"run"}, sasl("PLAIN", "marker-plain"));
  ExpectError(With(plain, {{"kafka.properties.ssl.ca.location", File("client.crt")}}), 2,
              "certificate is not trusted");
  ExpectError(With(plain, {{"kafka.properties.ssl.certificate.location", File("expired.crt")},
                           {"kafka.properties.ssl.key.location", File("expired.key")}}),
              2, "did not accept the client certificate");
  Args by_name = plain;
  by_name.insert(by_name.end(), {"--kafka", "localhost:" + std::to_string(cluster.proxy().port())});
  ExpectError(by_name, 2, "another host name");

  // The broker's certificate expires. Then every certificate is replaced, under a new authority.
  Process& relay = StartUntil("streaming", plain);
  const auto restart_broker = [&](int days) {
    Issue("server", "broker", {"subjectAltName=IP:127.0.0.1"}, days);
    Write("keystore.pem", Pem("server.key") + Pem("server.crt"));
    cluster.Restart();
  };
  restart_broker(-1);
  InsertEvents(1);
  AwaitLog(relay, "Kafka's certificate has expired");
  Issue("ca", "another-ca", {});
  Issue("client", "relay", {});
  restart_broker(2);
  kafka().Await(Topic(), 4);
}

TEST_F(SecurityTest, TheAclsThatInitListsAndTheShippedRoleSuffice) {
  KafkaCluster cluster(
      {.settings = {{"authorizer.class.name",
                     "org.apache.kafka.metadata.authorizer.StandardAuthorizer"},
                    {"super.users", "User:ANONYMOUS"},
                    {"sasl.enabled.mechanisms", "PLAIN"},
                    {"listener.name.client.plain.sasl.jaas.config",
                     "org.apache.kafka.common.security.plain.PlainLoginModule required "
                     "user_relay=\"marker\";"}},
       .client_protocol = "SASL_PLAINTEXT"});
  Use(cluster);
  db().Sql(ReadFile(SourcePath("sql/outbox.sql")) + ReadFile(SourcePath("sql/role.sql")) +
           "ALTER ROLE walpost RENAME TO " + name());
  walpost().flags[1] = postgres().Url(name(), name());
  walpost().flags[3] = cluster.client_address();
  walpost().flags = With(walpost().flags, {{"name", "orders"},
                                           {"delivery.guarantee", "exactly_once"},
                                           {"kafka.properties.security.protocol", "sasl_plaintext"},
                                           {"kafka.properties.sasl.mechanism", "PLAIN"},
                                           {"kafka.properties.sasl.username", "relay"},
                                           {"kafka.properties.sasl.password", "marker"}});
  ExpectError({"init"}, 2, "uthorization");

  const std::string script = walpost().Must({"init", "--dry-run"}).out;
  const auto grant = [&](bool receipts) {
    for (const absl::string_view line : absl::StrSplit(script, '\n')) {
      const size_t add = line.find("--add ");
      if (add == absl::string_view::npos || absl::StrContains(line, "receipts") != receipts)
        continue;
      const Outcome granted =
          RunKafkaTool(cluster, "AclCommand", absl::StrSplit(line.substr(add), ' '));
      ASSERT_EQ(granted.exit_code, 0) << granted;
    }
  };
  // At first, only those that 0.1.0 asked for.
  grant(/*receipts=*/false);
  ASSERT_TRUE(WaitFor([&] { return walpost().Call({"init"}).exit_code == 0; }));
  InsertEvents(3);
  Process& relay = StartUntil("storing no receipts");
  walpost().Must({"drain"});
  const auto refused = [&] {
    return absl::StrContains(walpost().Call({"status"}).out, "cannot store");
  };
  EXPECT_TRUE(WaitFor(refused));
  grant(/*receipts=*/true);
  EXPECT_TRUE(WaitFor([&] { return walpost().Call({"verify", "--receipts"}).exit_code == 0; }));
  EXPECT_TRUE(WaitFor([&] { return !refused(); }));
  for (const Args& command :
       std::vector<Args>{{"drain"}, {"doctor"}, {"verify"}, {"pause"}, {"resume"}})
    walpost().Must(command);
  ExpectEachOnce(3);
  walpost().Must({"replay", "--all"});
  EXPECT_EQ(relay.Terminate().exit_code, 0);
  AwaitIdleSlot();
  db().Sql("SELECT pg_drop_replication_slot($1)", {name()});
  walpost().Must({"recover"});
  db().Sql("GRANT DELETE ON outbox TO " + name());
  walpost().Must({"prune", "--older-than", "0s"});
  EXPECT_EQ(db().Number("SELECT count(*) FROM outbox"), 0);

  // A role that may only write learns neither a topic's limits nor, at first, that one is missing.
  ASSERT_EQ(RunKafkaTool(cluster, "AclCommand",
                         {"--add", "--allow-principal", "User:relay", "--topic", "bare.",
                          "--resource-pattern-type", "prefixed", "--operation", "Write"})
                .exit_code,
            0);
  cluster.CreateTopic("bare.large", 1, {{"max.message.bytes", "8000000"}});
  db().Sql(
      "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES "
      "('large', 'k', 'T', to_jsonb(repeat('x', 1500000))), ('missing', 'k', 'T', '1')");
  ExpectError({"run", "--until-caught-up", "--set", "outbox.topic=bare.{aggregatetype}"}, 4,
              "\"bare.missing\" does not exist");
  EXPECT_EQ(cluster.Await("bare.large", 1).size(), 1);
}

}  // namespace
}  // namespace walpost::test
