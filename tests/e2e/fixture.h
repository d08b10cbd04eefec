#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "support/kafka_client.h"
#include "support/postgres_server.h"
#include "support/walpost.h"

namespace walpost::test {

// Ends the database's sessions, and drops it with its slots.
void DropDatabase(const PostgresServer& server, const std::string& name);

// Gives each test a database, a slot and topics of its own, on one PostgreSQL and one Kafka that
// the whole program shares and starts when first needed. A test that stops, freezes or
// reconfigures a server brings its own, through Use.
class EndToEndTest : public testing::Test {
 protected:
  EndToEndTest();
  void TearDown() override;

  // Call these first. The server must outlive the test's use of it.
  void Use(PostgresServer& server) { postgres_ = &server; }
  void Use(KafkaClient& cluster) { kafka_ = &cluster; }

  PostgresServer& postgres();
  // WALPOST_TEST_KAFKA=HOST:PORT names a running broker to use in place of starting one.
  KafkaClient& kafka();

  // The name of this test's database and of its slot, and part of each of its topics' names.
  const std::string& name() const { return name_; }
  // A name that no other test uses, such as for a role, an aggregate type or a topic.
  std::string Unique(const std::string& suffix) const { return name_ + "_" + suffix; }
  // Where the default configuration sends events of the aggregate type Unique(suffix).
  std::string Topic(const std::string& suffix = "order") const {
    return "outbox.event." + Unique(suffix);
  }
  std::string checkpoint_topic() const { return Unique("checkpoints"); }

  // This test's database, which starts empty.
  std::string url();
  // A session on it, opened again if the server has closed it.
  SqlSession& db();

  // Has the flags for this test's database, slot, Kafka and checkpoint topic. Its logs are printed
  // if the test fails.
  Walpost& walpost();

  // Commits one transaction of events for Topic(suffix) to the table of `init --create-table`.
  // Payloads are {"n": N}, counting on from 1 through the test; N's key is "key-<N mod keys>".
  void InsertEvents(int count, int keys = 1, const std::string& suffix = "order");
  // The N of such an event.
  static int NumberOf(const KafkaRecord& record);

 private:
  std::string name_;
  PostgresServer* postgres_ = nullptr;
  KafkaClient* kafka_ = nullptr;
  bool shares_postgres_ = false;
  bool shares_kafka_ = false;
  std::string url_;
  std::optional<SqlSession> db_;
  std::optional<Walpost> walpost_;
  int events_inserted_ = 0;
};

}  // namespace walpost::test
