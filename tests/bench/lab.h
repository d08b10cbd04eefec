#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "bench/scenarios.h"
#include "support/connect_worker.h"
#include "support/kafka_cluster.h"
#include "support/postgres_server.h"
#include "support/tcp_proxy.h"
#include "support/walpost.h"

namespace walpost::bench {

// The statement that writes events `first` to `last`, both given as SQL.
std::string InsertEvents(const Load& load, const std::string& first, const std::string& last);
// The number of the event with this id.
int EventNumber(const std::string& id);

// The servers that all trials of a run share.
class Lab {
 public:
  Lab();

  // A database with an empty outbox, and a slot of the same name that is never read.
  std::string NewDatabase(const Load& load);
  // The same with the load written, once for each load that a trial leaves as it is.
  std::string Backlog(const Load& load);

  // Started at first use.
  test::ConnectWorker& Worker(Contender debezium);
  std::string PostgresUrl(Link link, const std::string& database) const;
  int PostgresPort(Link link) const;
  std::string Brokers(Link link) const;
  std::string NewName() { return "bench" + std::to_string(++names_); }

  test::PostgresServer& postgres() { return postgres_; }
  test::KafkaCluster& kafka() { return kafka_; }

 private:
  test::PostgresServer postgres_;
  test::TcpProxy delayed_postgres_{postgres_.port()};
  test::KafkaCluster kafka_;
  std::unique_ptr<test::ConnectWorker> tuned_;
  std::unique_ptr<test::ConnectWorker> untuned_;
  std::vector<std::pair<Load, std::string>> backlogs_;
  int names_ = 0;
};

// One relay on a fresh copy of a database's slot, with topics of its own.
class Trial {
 public:
  Trial(Lab& lab, const Scenario& scenario, std::string database);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  void CreateTopics();
  // Gives the process that relays.
  test::Process& Start(Contender contender);
  // 0 if nothing streams from the slot.
  int WalsenderPid();

  const std::string& slot() const { return name_; }
  const test::Args& topics() const { return topics_; }

 private:
  test::Process& StartWalpost();
  test::Process& StartDebezium(Contender debezium);

  Lab& lab_;
  const Scenario& scenario_;
  std::string database_;
  std::string name_ = lab_.NewName();
  test::SqlSession sql_ = lab_.postgres().Connect(database_);
  test::Args topics_;
  std::unique_ptr<test::Walpost> walpost_;
  test::ConnectWorker* worker_ = nullptr;
};

}  // namespace walpost::bench
