#include "bench/lab.h"

#include <iostream>
#include <stdexcept>

#include "absl/strings/substitute.h"

namespace walpost::bench {
namespace {

using absl::Substitute;
using test::Settings;

constexpr char kSchema[] = R"(
    CREATE TABLE outbox (
      id uuid PRIMARY KEY, aggregatetype text NOT NULL, aggregateid text NOT NULL,
      type text NOT NULL, payload jsonb, created_at timestamptz NOT NULL DEFAULT now());
    CREATE TABLE other (filler text);
    CREATE PUBLICATION walpost FOR TABLE outbox WITH (publish = 'insert'))";

// The fastest settings that we found for each job.
Settings DebeziumTuning(bool for_latency) {
  Settings settings = {{"extended.headers.enabled", "false"},
                       {"poll.interval.ms", for_latency ? "1" : "10"},
                       {"producer.override.linger.ms", for_latency ? "0" : "20"},
                       {"producer.override.enable.idempotence", "true"},
                       {"producer.override.max.in.flight.requests.per.connection", "5"}};
  if (!for_latency) {
    settings.insert(settings.end(), {{"max.batch.size", "8192"},
                                     {"max.queue.size", "65536"},
                                     {"producer.override.batch.size", "262144"}});
  }
  return settings;
}

const char* SslMode(Link link) { return link == Link::kTls ? "require" : "disable"; }

}  // namespace

// An id is as random to the index as any UUID, and ends in the event's number.
std::string InsertEvents(const Load& load, const std::string& first, const std::string& last) {
  return Substitute(R"(
      INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
      SELECT (left(md5(i::text), 20) || lpad(i::text, 12, '0'))::uuid, 'order' || i % $0,
             i % 10007, 'OrderPlaced', $1
      FROM generate_series($2, $3) i)",
                    load.topics, load.payload, first, last);
}

int EventNumber(const std::string& id) { return std::stoi(id.substr(id.rfind('-') + 1)); }

Lab::Lab() : kafka_({.client_protocol = "PLAINTEXT", .jvm = test::kFullSpeedJvm}) {
  postgres_.WriteDataFile(
      "server.pem", test::OutputOf({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes",
                                    "-subj", "/CN=localhost", "-keyout", "-"}));
  postgres_.Restart({{"shared_buffers", "512MB"},
                     {"autovacuum", "off"},
                     {"checkpoint_timeout", "1d"},
                     {"unix_socket_directories", postgres_.data_directory()},
                     {"ssl", "on"},
                     {"ssl_cert_file", "server.pem"},
                     {"ssl_key_file", "server.pem"}});
  delayed_postgres_.Delay(test::Duration(1));
  kafka_.proxy().Delay(test::Duration(1));
}

std::string Lab::NewDatabase(const Load& load) {
  const std::string name = NewName();
  test::SqlSession sql(postgres_.CreateDatabase(name));
  sql.Sql(kSchema);
  if (load.marked) {
    for (const char* file : {"sql/sent_marker.sql", "sql/notify.sql"})
      sql.Sql(test::ReadFile(test::SourcePath(file)));
  }
  // Planning each insert would take longer than making it.
  sql.Sql("ALTER DATABASE " + name + " SET plan_cache_mode = force_generic_plan");
  sql.Sql("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {name});
  return name;
}

std::string Lab::Backlog(const Load& load) {
  for (const auto& [written, database] : backlogs_) {
    if (written == load) return database;
  }
  const std::string database = NewDatabase(load);
  const std::string other_rows =
      load.other_rows == 0
          ? ""
          : Substitute("INSERT INTO other SELECT repeat('x', 550) FROM generate_series(1, $0);",
                       load.other_rows);
  test::SqlSession sql = postgres_.Connect(database);
  sql.Sql("SET jit = off; SET synchronous_commit = off");
  sql.Sql(Substitute("DO $$$$ BEGIN FOR n IN 0..$0 BY $1 LOOP $2; $3 COMMIT; END LOOP; END $$$$",
                     load.events - 1, load.per_transaction,
                     InsertEvents(load, "n", Substitute("n + $0", load.per_transaction - 1)),
                     other_rows));
  if (load.marked) sql.Sql("VACUUM ANALYZE outbox");
  // Or the load would be written back to disk during a trial.
  sql.Sql("CHECKPOINT");
  test::OutputOf({"sync", "--file-system", postgres_.data_directory()}, test::kFetchPatience);
  if (!load.marked) backlogs_.emplace_back(load, database);
  return database;
}

test::ConnectWorker& Lab::Worker(Contender debezium) {
  const bool tuned = debezium == Contender::kTunedDebezium;
  std::unique_ptr<test::ConnectWorker>& worker = tuned ? tuned_ : untuned_;
  if (worker == nullptr) {
    // The untuned heap is that of Kafka's connect-distributed.sh.
    worker = std::make_unique<test::ConnectWorker>(
        kafka_, test::ConnectOptions{.jvm = tuned ? "-Xms2g -Xmx2g -XX:+UseParallelGC"
                                                  : "-Xms256m -Xmx2g -XX:+UseG1GC"});
  }
  return *worker;
}

std::string Lab::PostgresUrl(Link link, const std::string& database) const {
  return Substitute("host=$0 port=$1 user=postgres dbname=$2 sslmode=$3",
                    link == Link::kUnixSocket ? postgres_.data_directory() : "127.0.0.1",
                    PostgresPort(link), database, SslMode(link));
}

int Lab::PostgresPort(Link link) const {
  return link == Link::kDelayed ? delayed_postgres_.port() : postgres_.port();
}

std::string Lab::Brokers(Link link) const {
  return link == Link::kDelayed ? kafka_.client_address() : kafka_.address();
}

Trial::Trial(Lab& lab, const Scenario& scenario, std::string database)
    : lab_(lab), scenario_(scenario), database_(std::move(database)) {
  sql_.Sql("SELECT pg_copy_logical_replication_slot($1, $2)", {database_, name_});
}

Trial::~Trial() {
  try {
    walpost_.reset();
    if (worker_ != nullptr) worker_->Rest("DELETE", "/connectors/" + name_);
    if (test::WaitFor([this] { return WalsenderPid() == 0; })) {
      sql_.Sql("SELECT pg_drop_replication_slot($1)", {name_});
    }
    lab_.kafka().DeleteTopics(topics_);
  } catch (const std::exception& error) {
    std::cerr << "could not clean up after a trial: " << error.what() << '\n';
  }
}

void Trial::CreateTopics() {
  for (int topic = 0; topic < scenario_.load.topics; ++topic) {
    topics_.push_back(Substitute("$0.order$1", name_, topic));
    // The broker's own stamps time a drain more finely than asking it could.
    lab_.kafka().CreateTopic(topics_.back(), scenario_.partitions,
                             {{"message.timestamp.type", "LogAppendTime"}});
  }
}

test::Process& Trial::Start(Contender contender) {
  return contender == Contender::kWalpost ? StartWalpost() : StartDebezium(contender);
}

int Trial::WalsenderPid() {
  return static_cast<int>(sql_.Number(
      "SELECT coalesce(active_pid, 0) FROM pg_replication_slots WHERE slot_name = $1", {name_}));
}

test::Process& Trial::StartWalpost() {
  walpost_ = std::make_unique<test::Walpost>(
      test::Args{"--postgres", lab_.PostgresUrl(scenario_.link, database_), "--kafka",
                 lab_.Brokers(scenario_.link), "--slot", name_, "--set",
                 "outbox.topic=" + name_ + ".{aggregatetype}"});
  for (const auto& [name, content] : scenario_.files) walpost_->folder().Write(name, content);
  test::Args command = {"run"};
  for (const auto& [key, value] : scenario_.settings) {
    command.insert(command.end(), {"--set", Substitute("$0=$1", key, value)});
  }
  return walpost_->Start(command);
}

test::Process& Trial::StartDebezium(Contender debezium) {
  Settings changes;
  if (debezium == Contender::kTunedDebezium) changes = DebeziumTuning(scenario_.live_rate > 0);
  changes.insert(changes.end(),
                 {{"publication.name", "walpost"},
                  {"publication.autocreate.mode", "disabled"},
                  {"database.port", std::to_string(lab_.PostgresPort(scenario_.link))},
                  {"database.sslmode", SslMode(scenario_.link)},
                  {"producer.override.bootstrap.servers", lab_.Brokers(scenario_.link)},
                  {"transforms.outbox.route.topic.replacement", name_ + ".${routedByValue}"}});
  changes.insert(changes.end(), scenario_.connector.begin(), scenario_.connector.end());
  worker_ = &lab_.Worker(debezium);
  worker_->PutConnector(name_, test::OutboxConnector(lab_.postgres(), database_, name_, changes));
  return worker_->process();
}

}  // namespace walpost::bench
