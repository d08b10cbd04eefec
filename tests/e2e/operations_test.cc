// Stages the incidents that page people, and checks what each way of asking says about them.
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "e2e/fixture.h"
#include "support/kafka_cluster.h"
#include "support/network.h"

namespace walpost::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class OperationsTest : public EndToEndTest {
 protected:
  Process& StartRelay(int port, Args args = {}) {
    args.insert(args.begin(), {"run", "--set", "http.listen=" + LoopbackAddress(port)});
    Process& relay = walpost().Start(args);
    EXPECT_TRUE(WaitFor([&] { return Http("GET", port, "/readyz").status == 200; }));
    return relay;
  }
  // Leaves one event delivered.
  Process& InitAndStart(const Args& args = {}) {
    walpost().Must({"init", "--create-table"});
    kafka().CreateTopic(Topic(), 1);
    Process& relay = StartRelay(port_, args);
    InsertEvents(1);
    walpost().Must({"drain"});
    return relay;
  }

  HttpReply Get(const std::string& path) const { return Http("GET", port_, path); }
  // Negative if there is no such series.
  double Metric(const std::string& series) const {
    const std::string text = Get("/metrics").body;
    const size_t at = text.find("\n" + series + " ");
    return at == std::string::npos ? -1 : std::stod(text.substr(at + series.size() + 2));
  }
  // `path` is as in "diagnosis,hint".
  std::string Field(const std::string& json, const std::string& path) {
    return db().Value("SELECT $1::jsonb #>> $2", {json, "{" + path + "}"});
  }

  Outcome AwaitBottleneck(const std::string& bottleneck) {
    Outcome status;
    EXPECT_TRUE(WaitFor([&] {
      status = walpost().Call({"status", "--json"});
      return Field(status.out, "diagnosis,bottleneck") == bottleneck;
    })) << status;
    return status;
  }

  // An event is waiting, and every way of asking must say so, and why.
  Outcome ExpectIncident(const std::string& bottleneck, int exit_code, const std::string& words) {
    EXPECT_TRUE(WaitFor([&] { return Get("/readyz").status == 503; }));
    EXPECT_EQ(Get("/healthz").status, 200);
    EXPECT_GT(Metric("walpost_oldest_undelivered_age_seconds"), 0);
    const Outcome status = AwaitBottleneck(bottleneck);
    EXPECT_EQ(status.exit_code, exit_code);
    EXPECT_THAT(Field(status.out, "diagnosis,message"), HasSubstr(words));
    EXPECT_GT(std::stod(Field(status.out, "oldest_undelivered_age_seconds")), 0);
    const Outcome doctor = walpost().Call({"doctor"});
    EXPECT_EQ(doctor.exit_code, 1);
    EXPECT_THAT(doctor.out, HasSubstr(words));
    return status;
  }

  void ExpectRecovery(size_t events) {
    walpost().Must({"drain", "--timeout", "50s"});
    EXPECT_GE(kafka().Read(Topic()).size(), events);
    EXPECT_EQ(AwaitBottleneck("none").exit_code, 0);
    EXPECT_EQ(Get("/readyz").status, 200);
  }

  const int port_ = FreePort();
};

TEST_F(OperationsTest, FollowsARelayFromSetUpToStop) {
  EXPECT_EQ(AwaitBottleneck("setup").exit_code, 2);
  EXPECT_EQ(walpost().Call({"pause"}).exit_code, 2);
  Process& relay = InitAndStart();
  const Outcome status = AwaitBottleneck("none");
  EXPECT_EQ(status.exit_code, 0);
  EXPECT_EQ(Field(status.out, "state"), "streaming");
  EXPECT_EQ(Metric("walpost_events_delivered_total"), 1);
  EXPECT_EQ(Metric("walpost_delivery_latency_seconds_bucket{le=\"+Inf\"}"), 1);
  EXPECT_EQ(Field(Get("/status").body, "events_delivered"), "1");
  const std::string connector = Field(Get("/connectors").body, "0");
  EXPECT_EQ(Field(Get("/connectors/" + connector + "/status").body, "tasks,0,state"), "RUNNING");
  EXPECT_THAT(walpost().Must({"doctor"}).out,
              AllOf(HasSubstr("has no cap"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(relay.err(), HasSubstr("max_slot_wal_keep_size has no cap"));

  EXPECT_THAT(walpost().Must({"pause", "--reason", "moving house"}).out, HasSubstr("has paused"));
  InsertEvents(2);
  EXPECT_THAT(AwaitBottleneck("paused").out, HasSubstr("moving house"));
  EXPECT_EQ(Get("/readyz").status, 503);
  EXPECT_EQ(Field(Get("/connectors?expand=status").body, connector + ",status,tasks,0,state"),
            "PAUSED");
  EXPECT_EQ(walpost().Call({"drain", "--timeout", "100ms"}).exit_code, 1);
  EXPECT_EQ(kafka().Read(Topic()).size(), 1);
  walpost().Must({"resume"});
  ExpectRecovery(3);

  relay.Terminate();
  db().Sql("CREATE TABLE unrelated AS SELECT 1");
  walpost().Must({"drain", "--timeout", "100ms"});
  InsertEvents(1);
  const Outcome stopped = AwaitBottleneck("relay_down");
  EXPECT_EQ(stopped.exit_code, 1);
  EXPECT_GT(std::stod(Field(stopped.out, "oldest_undelivered_age_seconds")), 0);
  EXPECT_THAT(walpost().Call({"drain", "--timeout", "100ms"}).err,
              HasSubstr("no relay is running"));
  EXPECT_THAT(walpost().Call({"doctor", "--for", "upgrade"}).out, HasSubstr("undelivered events"));
}

TEST_F(OperationsTest, OversizeEventIsNamedAndSkipped) {
  InitAndStart();
  const std::string id = db().Value(
      "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) "
      "VALUES ($1, 'big', 't', to_jsonb(repeat('x', 2000000))) RETURNING id",
      {Unique("order")});
  InsertEvents(1);
  EXPECT_EQ(Field(ExpectIncident("halted_event", 4, "too large").out, "halted_event"), id);
  EXPECT_THAT(Get("/readyz").body, HasSubstr(id));
  EXPECT_EQ(Metric("walpost_state{state=\"halted\"}"), 1);
  EXPECT_EQ(walpost().Call({"drain", "--timeout", "100ms"}).exit_code, 4);
  EXPECT_EQ(walpost().Call({"skip", id}).exit_code, 2);
  EXPECT_THAT(walpost().Call({"skip", "typo", "--reason", "r"}).err, HasSubstr(id));
  walpost().Must({"skip", id, "--reason", "sent by hand"});
  ExpectRecovery(2);
  EXPECT_EQ(Metric("walpost_events_skipped_total"), 1);
}

TEST_F(OperationsTest, MissingTopicRevokedAclAndKafkaDown) {
  KafkaCluster cluster({.settings = {{"auto.create.topics.enable", "false"},
                                     {"authorizer.class.name",
                                      "org.apache.kafka.metadata.authorizer.StandardAuthorizer"},
                                     {"allow.everyone.if.no.acl.found", "true"}}});
  Use(cluster);
  InitAndStart();

  InsertEvents(1, 1, "other");
  ExpectIncident("halted_event", 4, "does not exist");
  cluster.CreateTopic(Topic("other"), 1);
  ExpectRecovery(1);

  // Once a topic has an ACL, whatever that does not allow is denied.
  const auto allow = [&](const char* operation) {
    const Outcome granted = RunKafkaTool(
        cluster, "AclCommand",
        {"--add", "--allow-principal", "User:*", "--topic", Topic(), "--operation", operation});
    ASSERT_EQ(granted.exit_code, 0) << granted;
  };
  allow("Read");
  InsertEvents(1);
  ExpectIncident("access", 1, Topic());
  allow("All");
  ExpectRecovery(2);

  cluster.broker().Kill();
  InsertEvents(1);
  ExpectIncident("kafka", 1, "could not reach Kafka");
  EXPECT_GT(Metric("walpost_slot_lag_bytes"), 0);
}

TEST_F(OperationsTest, StandbyIsReadyOnlyIfItReachesKafka) {
  InitAndStart();
  const int sound = FreePort();
  StartRelay(sound);
  EXPECT_EQ(Http("GET", sound, "/readyz").body, "ready: standby\n");
  const int cut_off = FreePort();
  walpost().Start({"run", "--set", "http.listen=" + std::to_string(cut_off), "--kafka",
                   LoopbackAddress(FreePort())});
  EXPECT_TRUE(WaitFor([&] {
    return Http("GET", cut_off, "/readyz")
        .body.starts_with("not ready: standby: could not reach Kafka");
  }));
  EXPECT_EQ(Field(AwaitBottleneck("none").out, "relays,2,state"), "standby");
}

TEST_F(OperationsTest, HalfOpenConnectionToPostgres) {
  TcpProxy proxy(postgres().port());
  InitAndStart({"--postgres", "postgresql://postgres@" + proxy.address() + "/" + name()});
  proxy.Stall();
  InsertEvents(1);
  ExpectIncident("relay_down", 1, "has been silent");
  EXPECT_THAT(Get("/readyz").body, HasSubstr("PostgreSQL"));
  proxy.Heal();
  ExpectRecovery(2);

  const Outcome partial =
      walpost().Call({"status", "--json", "--postgres",
                      "host=127.0.0.1 dbname=" + name() + " port=" + std::to_string(FreePort())});
  EXPECT_EQ(Field(partial.out, "diagnosis,bottleneck"), "postgres");
  EXPECT_NE(Field(partial.out, "last_delivered_at"), "");
}

TEST_F(OperationsTest, LongTransactionAndDroppedPublication) {
  PostgresServer server({.settings = {{"max_slot_wal_keep_size", "1GB"}}});
  Use(server);
  Process& relay = InitAndStart();
  SqlSession idler = server.Connect(name());
  idler.Sql("SET application_name = 'report'; BEGIN; CREATE TABLE held ()");
  db().Sql("SELECT pg_switch_wal(); CREATE TABLE filler (); SELECT pg_switch_wal(); CHECKPOINT");
  const Outcome status = AwaitBottleneck("long_transaction");
  EXPECT_EQ(status.exit_code, 0);
  EXPECT_THAT(status.out,
              HasSubstr("pg_terminate_backend(" + idler.Value("SELECT pg_backend_pid()")));
  EXPECT_GT(std::stod(Field(status.out, "seconds_until_invalidated")), 0);
  EXPECT_THAT(walpost().Must({"doctor"}).out, HasSubstr("\"report\""));
  EXPECT_EQ(Get("/readyz").status, 200);
  EXPECT_TRUE(WaitFor([&] { return Metric("walpost_slot_retained_bytes") >= 16 << 20; }));
  idler.Sql("ROLLBACK");

  db().Sql("DROP PUBLICATION walpost");
  EXPECT_EQ(relay.Wait().exit_code, 3);
  EXPECT_EQ(AwaitBottleneck("continuity").exit_code, 3);
  EXPECT_EQ(walpost().Call({"drain"}).exit_code, 3);
  const Outcome doctor = walpost().Call({"doctor"});
  EXPECT_EQ(doctor.exit_code, 1);
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("was dropped"), HasSubstr("walpost recover")));
}

TEST_F(OperationsTest, JudgesAFailoverAndNamesADeadStandby) {
  PostgresServer primary({.min_version = 17});
  Use(primary);
  InitAndStart();
  const auto standby = primary.NewStandby(
      {{"hot_standby_feedback", "on"},
       {"sync_replication_slots", "on"},
       {"primary_conninfo",
        "host=127.0.0.1 user=postgres dbname=postgres port=" + std::to_string(primary.port())}},
      "replica");
  const Args doctor = {"doctor", "--for", "failover", "--standby", standby->Url()};
  EXPECT_THAT(walpost().Call(doctor).out, AllOf(HasSubstr("does not wait"), HasSubstr("not safe")));
  db().Sql("ALTER SYSTEM SET synchronized_standby_slots = 'replica'");
  db().Sql("SELECT pg_reload_conf()");
  Outcome verdict;
  ASSERT_TRUE(WaitFor([&] {
    db().Sql("SELECT pg_log_standby_snapshot()");
    return (verdict = walpost().Call(doctor)).exit_code == 0;
  })) << verdict;
  standby->Stop();
  InsertEvents(1);
  EXPECT_EQ(AwaitBottleneck("standby").exit_code, 1);
}

TEST_F(OperationsTest, BadRequestsDisturbNothing) {
  InitAndStart();
  std::vector<int> sockets;
  for (const std::string& request :
       {std::string("\x16\x03\x01 \r\n\r\n"), "GET /" + std::string(50000, 'a')}) {
    sockets.push_back(ConnectTo(port_));
    send(sockets.back(), request.data(), request.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  // More idle clients than the server keeps.
  for (int i = 0; i < 200; ++i) sockets.push_back(ConnectTo(port_));
  EXPECT_TRUE(WaitFor([&] { return Get("/healthz").status == 200; }, 5s));
  EXPECT_EQ(Http("PUT", port_, "/connectors/x/pause").status, 405);
  EXPECT_EQ(Get("/connectors/%ff/status").status, 404);
  InsertEvents(1);
  ExpectRecovery(2);
  for (const int socket : sockets) close(socket);

  for (const std::string& address : {LoopbackAddress(port_), std::string("127.0.0.1")}) {
    const Outcome second = walpost().Call({"run", "--set", "http.listen=" + address});
    EXPECT_EQ(second.exit_code, 2);
    EXPECT_THAT(second.err, HasSubstr("http.listen"));
  }
}

TEST_F(OperationsTest, FeedsTheWatchdogWhileKafkaIsDown) {
  walpost().Must({"init", "--create-table"});
  const std::string path = walpost().folder().Path("notify");
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int systemd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  ASSERT_EQ(bind(systemd, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  walpost().environment.emplace_back("NOTIFY_SOCKET", path);
  walpost().Start({"run", "--kafka", LoopbackAddress(FreePort())});
  for (int count = 0; count < 2; ++count) {
    std::array<char, 256> message{};
    ASSERT_TRUE(WaitFor([&] { return recv(systemd, message.data(), message.size() - 1, 0) > 0; }));
    EXPECT_THAT(message.data(), HasSubstr("READY=1\nWATCHDOG=1"));
  }
  close(systemd);
}

TEST_F(OperationsTest, TailShowsNewEventsAndLeavesTheSlot) {
  walpost().Must({"init", "--create-table"});
  InsertEvents(1);
  Process& tail = walpost().Start({"tail", "--limit", "1"});
  ASSERT_TRUE(WaitFor([&] { return tail.err().find("waiting") != std::string::npos; }));
  db().Sql(
      "INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ($1, $2, 't', '7')",
      {Unique("order"), "\x1b[2J"});
  const Outcome shown = tail.Wait();
  EXPECT_EQ(shown.exit_code, 0);
  EXPECT_THAT(shown.out, AllOf(HasSubstr(Topic() + " key=\\x1"), testing::EndsWith(" 7\n")));
  walpost().Must({"run", "--until-caught-up"});
  EXPECT_EQ(kafka().Read(Topic()).size(), 2);
}

TEST_F(OperationsTest, DashboardAndAlertsWorkOnPrometheus) {
  const std::string alerts = SourcePath("docker/prometheus/alerts.yml");
  OutputOf(ServerCommand({"prometheus_tool", "promtool", "test", "rules",
                          SourcePath("docker/prometheus/alerts_test.yml")}),
           kFetchPatience);
  PostgresServer server({.settings = {{"max_slot_wal_keep_size", "1GB"}}});
  Use(server);
  const ScratchDir folder;
  const std::string config =
      folder.Write("prometheus.yml",
                   "{global: {scrape_interval: 200ms}, scrape_configs: [{job_name: walpost, "
                   "static_configs: [{targets: ['" +
                       LoopbackAddress(port_) + "']}]}]}");
  const int port = FreePort();
  const Process prometheus(
      ServerCommand({"prometheus_tool", "prometheus", "--config.file=" + config,
                     "--storage.tsdb.path=" + folder.Path("data"),
                     "--web.listen-address=" + LoopbackAddress(port)}));
  InitAndStart();

  // The dashboard's queries, and each metric that an alert reads, as a URL spells them.
  const SqlRows queries =
      db().Sql(R"sql(
      SELECT query, regexp_replace(encode(convert_to(query, 'UTF8'), 'hex'), '..', '%\&', 'g')
      FROM (SELECT replace(replace(expr #>> '{}', '$job', 'walpost'), '$__rate_interval', '1m')
            FROM jsonb_path_query($1, 'strict $.**.expr') expr
            UNION SELECT (regexp_matches($2, 'walpost_\w+', 'g'))[1]) queries (query))sql",
               {ReadFile(SourcePath("docker/grafana/dashboard.json")), ReadFile(alerts)});
  ASSERT_GE(queries.size(), 20);
  for (const std::vector<std::string>& query : queries) {
    HttpReply reply;
    ASSERT_TRUE(WaitFor([&] {
      reply = Http("GET", port, "/api/v1/query?query=" + query[1]);
      if (reply.body.find("NaN") == std::string::npos)
        return reply.body.find("\"value\":") != std::string::npos;
      InsertEvents(1);
      return false;
    })) << query[0]
        << ": " << reply.body << prometheus.err();
  }
  EXPECT_EQ(db().Sql(R"sql(SELECT alert FROM regexp_matches($1, 'alert: (\w+)', 'g') alert
                           WHERE strpos($2, '### ' || alert[1]) = 0)sql",
                     {ReadFile(alerts), ReadFile(SourcePath("docs/runbook.md"))}),
            SqlRows());
}

}  // namespace
}  // namespace walpost::test
