#include "support/connect_worker.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <stdexcept>

#include "support/kafka_cluster.h"

namespace walpost::test {

ConnectWorker::ConnectWorker(const KafkaClient& kafka, const ConnectOptions& options)
    : jvm_(options.jvm) {
  OutputOf(ServerCommand({"connect_init", folder_.path(), std::to_string(port_), kafka.address()},
                         options.settings),
           kFetchPatience);
  Restart();
}

void ConnectWorker::Restart() {
  process_.reset();
  process_ = std::make_unique<Process>(ServerCommand({"connect_run", folder_.path()}),
                                       ProcessOptions{.environment = {{"WALPOST_TEST_JVM", jvm_}}});
  AwaitPort(*process_, port_);
  if (!WaitFor([this] { return Rest("GET", "/health").status == 200; }, 3 * kPatience)) {
    throw std::runtime_error("Kafka Connect is not healthy:\n" + process_->err());
  }
}

HttpReply ConnectWorker::Rest(const std::string& method, const std::string& path,
                              const std::string& json) const {
  return Http(method, port_, path, json);
}

void ConnectWorker::PutConnector(const std::string& name, const Settings& config) {
  const std::string path = "/connectors/" + name;
  HttpReply reply;
  const auto answered = [&] {
    reply = Rest("PUT", path + "/config", ToJson(config));
    return reply.status != 409;  // The worker is rebalancing.
  };
  const auto says = [&](const char* text) { return reply.body.find(text) != std::string::npos; };
  const auto settled = [&] {
    reply = Rest("GET", path + "/tasks/0/status");
    return says("\"RUNNING\"") || says("\"FAILED\"");
  };
  if (!WaitFor(answered) || reply.status / 100 != 2 || !WaitFor(settled) || says("\"FAILED\"")) {
    throw std::runtime_error("connector " + name + " does not run: " + reply.body + "\n" +
                             process_->err());
  }
}

Settings OutboxConnector(const PostgresServer& postgres, const std::string& database,
                         const std::string& slot, const Settings& changes) {
  Settings config = {
      {"connector.class", "io.debezium.connector.postgresql.PostgresConnector"},
      {"database.hostname", "127.0.0.1"},
      {"database.port", std::to_string(postgres.port())},
      {"database.dbname", database},
      {"database.user", "postgres"},
      {"database.password", "trusted"},
      {"plugin.name", "pgoutput"},
      {"slot.name", slot},
      {"publication.name", slot},
      {"publication.autocreate.mode", "filtered"},
      {"table.include.list", "public.outbox"},
      {"snapshot.mode", "no_data"},
      {"topic.prefix", slot},
      {"transforms", "outbox"},
      {"transforms.outbox.type", "io.debezium.transforms.outbox.EventRouter"},
      {"key.converter", "org.apache.kafka.connect.storage.StringConverter"},
      {"value.converter", "org.apache.kafka.connect.storage.StringConverter"},
  };
  for (const auto& change : changes) {
    std::erase_if(config, [&](const auto& option) { return option.first == change.first; });
    config.push_back(change);
  }
  return config;
}

std::string ToJson(const Settings& settings) {
  google::protobuf::Struct object;
  for (const auto& [name, value] : settings) {
    (*object.mutable_fields())[name].set_string_value(value);
  }
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(object, &json).ok()) {
    throw std::runtime_error("could not write settings as JSON");
  }
  return json;
}

}  // namespace walpost::test
