#include "e2e/fixture.h"

#include <libpq-fe.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <stdexcept>

#include "support/kafka_cluster.h"

namespace walpost::test {
namespace {

PostgresServer& SharedPostgres() {
  static PostgresServer server;
  return server;
}

KafkaClient& SharedKafka() {
  if (const std::string address = Environment("WALPOST_TEST_KAFKA"); !address.empty()) {
    static KafkaClient client(address);
    return client;
  }
  static KafkaCluster cluster;
  return cluster;
}

// Unique across programs too, since they may share a broker.
std::string NewName() {
  uint32_t random = 0;
  if (getentropy(&random, sizeof random) != 0) throw std::runtime_error("no randomness");
  char name[16];
  std::snprintf(name, sizeof name, "t%08x", random);
  return name;
}

}  // namespace

// Slots are few, and one left behind would keep WAL and show in other tests' listings.
void DropDatabase(const PostgresServer& server, const std::string& name) {
  SqlSession session = server.Connect();
  const auto slots_are_free = [&] {
    return session
        .Sql(
            "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots "
            "WHERE database = $1 AND active",
            {name})
        .empty();
  };
  EXPECT_TRUE(WaitFor(slots_are_free));
  session.Sql("DROP DATABASE IF EXISTS " + name + " WITH (FORCE)");
}

EndToEndTest::EndToEndTest() : name_(NewName()) {}

void EndToEndTest::TearDown() {
  if (HasFailure() && walpost_) std::cerr << walpost_->Logs();
  walpost_.reset();
  db_.reset();
  if (shares_postgres_ && !url_.empty()) DropDatabase(SharedPostgres(), name_);
  if (shares_kafka_) {
    Args topics = SharedKafka().Topics();
    std::erase_if(topics, [&](const auto& topic) { return topic.find(name_) == topic.npos; });
    SharedKafka().DeleteTopics(topics);
  }
}

PostgresServer& EndToEndTest::postgres() {
  if (postgres_ == nullptr) {
    postgres_ = &SharedPostgres();
    shares_postgres_ = true;
  }
  return *postgres_;
}

KafkaClient& EndToEndTest::kafka() {
  if (kafka_ == nullptr) {
    kafka_ = &SharedKafka();
    shares_kafka_ = true;
  }
  return *kafka_;
}

std::string EndToEndTest::url() {
  if (url_.empty()) url_ = postgres().CreateDatabase(name_);
  return url_;
}

SqlSession& EndToEndTest::db() {
  // The first read takes the server's farewell, and the second meets the end of the stream.
  if (db_ && PQconsumeInput(db_->handle()) != 0 && PQconsumeInput(db_->handle()) != 0) return *db_;
  return db_.emplace(url());
}

Walpost& EndToEndTest::walpost() {
  if (walpost_) return *walpost_;
  return walpost_.emplace(Args{"--postgres", url(), "--kafka", kafka().address(), "--slot", name_,
                               "--set", "kafka.checkpoint_topic=" + checkpoint_topic()});
}

void EndToEndTest::InsertEvents(int count, int keys, const std::string& suffix) {
  db().Sql(
      "INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload) "
      "SELECT gen_random_uuid(), $1, 'key-' || n % $2, 'Happened', jsonb_build_object('n', n) "
      "FROM generate_series($3::int, $4::int) n",
      {Unique(suffix), std::to_string(keys), std::to_string(events_inserted_ + 1),
       std::to_string(events_inserted_ + count)});
  events_inserted_ += count;
}

int EndToEndTest::NumberOf(const KafkaRecord& record) {
  const std::string payload = record.value.value_or("");
  return std::stoi(payload.substr(payload.find(':') + 1));
}

}  // namespace walpost::test
