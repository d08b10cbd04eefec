#pragma once

#include <memory>
#include <string>

#include "support/kafka_client.h"
#include "support/network.h"
#include "support/postgres_server.h"

namespace walpost::test {

struct ConnectOptions {
  Settings settings;
  // JVM options, such as "-Xms2g -Xmx2g". The default ones trade peak speed for a quick start.
  std::string jvm;
};

// A distributed Kafka Connect worker with Debezium's PostgreSQL connector.
class ConnectWorker {
 public:
  explicit ConnectWorker(const KafkaClient& kafka, const ConnectOptions& options = {});

  // Starts the worker, killing it first if it runs, and waits until it is healthy.
  void Restart();

  HttpReply Rest(const std::string& method, const std::string& path,
                 const std::string& json = "") const;
  // Creates or changes a connector, and waits until its task runs.
  void PutConnector(const std::string& name, const Settings& config);

  std::string url() const { return "http://" + LoopbackAddress(port_); }
  std::string properties_file() const { return folder_.Path("worker.properties"); }
  // Its err() is the worker's log.
  Process& process() { return *process_; }

 private:
  ScratchDir folder_{"connect"};
  int port_ = FreePort();
  std::string jvm_;
  std::unique_ptr<Process> process_;
};

// The usual connector for public.outbox: the event router, text keys and values, no snapshot.
// The publication is named like the slot. `changes` replace or add options.
Settings OutboxConnector(const PostgresServer& postgres, const std::string& database,
                         const std::string& slot, const Settings& changes = {});

// A flat JSON object.
std::string ToJson(const Settings& settings);

}  // namespace walpost::test
