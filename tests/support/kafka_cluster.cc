#include "support/kafka_cluster.h"

#include <stdexcept>

#include "support/network.h"

namespace walpost::test {

struct KafkaCluster::Node {
  ScratchDir folder{"kafka"};
  int port = FreePort();
  int controller_port = FreePort();
  int client_port = 0;
  std::unique_ptr<TcpProxy> proxy;
  std::unique_ptr<Process> process;
};

KafkaCluster::KafkaCluster(const KafkaOptions& options)
    : KafkaCluster(options, NewNodes(options)) {}

KafkaCluster::KafkaCluster(const KafkaOptions& options, Nodes nodes)
    : KafkaClient(Addresses(nodes, false)), jvm_(options.jvm), nodes_(std::move(nodes)) {
  OutputOf(ServerCommand({"prepare_kafka"}), kFetchPatience);
  for (int index = 0; index < options.brokers; ++index) Format(index, options);
  for (const auto& node : nodes_) Launch(*node);
  for (const auto& node : nodes_) AwaitPort(*node->process, node->port);
  if (!WaitFor([&] { return BrokerCount() == options.brokers; })) {
    throw std::runtime_error("the brokers did not form a cluster:\n" + broker().err());
  }
}

KafkaCluster::~KafkaCluster() = default;

KafkaCluster::Nodes KafkaCluster::NewNodes(const KafkaOptions& options) {
  Nodes nodes(options.brokers);
  for (auto& node : nodes) {
    node = std::make_unique<Node>();
    if (options.client_protocol.empty()) continue;
    node->client_port = FreePort();
    node->proxy = std::make_unique<TcpProxy>(node->client_port);
  }
  return nodes;
}

std::string KafkaCluster::Addresses(const Nodes& nodes, bool proxied) {
  std::string addresses;
  for (const auto& node : nodes) {
    if (proxied && node->proxy == nullptr) throw std::runtime_error("client_protocol is not set");
    if (!addresses.empty()) addresses += ',';
    addresses += proxied ? node->proxy->address() : LoopbackAddress(node->port);
  }
  return addresses;
}

void KafkaCluster::Format(int index, const KafkaOptions& options) const {
  const Node& node = *nodes_[index];
  Settings settings;
  if (node.proxy != nullptr) {
    const std::string usual = "PLAINTEXT://" + LoopbackAddress(node.port) + ",CONTROLLER://" +
                              LoopbackAddress(node.controller_port) + ",CLIENT://";
    settings = {{"listeners", usual + LoopbackAddress(node.client_port)},
                {"advertised.listeners", usual + node.proxy->address()},
                {"listener.security.protocol.map",
                 "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,CLIENT:" + options.client_protocol}};
  }
  settings.insert(settings.end(), options.settings.begin(), options.settings.end());
  std::string controllers;
  for (const auto& each : nodes_) controllers += std::to_string(each->controller_port) + " ";
  OutputOf(ServerCommand({"kafka_init", node.folder.path(), std::to_string(index),
                          std::to_string(node.port), controllers},
                         settings));
}

void KafkaCluster::Launch(Node& node) const {
  node.process.reset();
  node.process =
      std::make_unique<Process>(ServerCommand({"kafka_run", node.folder.path()}),
                                ProcessOptions{.environment = {{"WALPOST_TEST_JVM", jvm_}}});
}

Process& KafkaCluster::broker(int node) { return *nodes_.at(node)->process; }

void KafkaCluster::Restart(int node) {
  Launch(*nodes_.at(node));
  AwaitPort(broker(node), nodes_[node]->port);
}

std::string KafkaCluster::client_address() const { return Addresses(nodes_, true); }

TcpProxy& KafkaCluster::proxy(int node) {
  if (nodes_.at(node)->proxy == nullptr) throw std::runtime_error("client_protocol is not set");
  return *nodes_[node]->proxy;
}

Outcome RunKafkaTool(const KafkaClient& kafka, const std::string& tool, const Args& args) {
  const ScratchDir folder("tool");
  Args call = {"kafka_java", "org.apache.kafka.tools." + tool, "--bootstrap-server",
               kafka.address()};
  call.insert(call.end(), args.begin(), args.end());
  return RunCommand(ServerCommand(call), {.directory = folder.path()});
}

void AwaitPort(Process& server, int port) {
  if (!WaitFor([&] { return !server.Running() || PortIsOpen(port); }, 3 * kPatience) ||
      !server.Running()) {
    throw std::runtime_error("the server did not start:\n" + server.out() + server.err());
  }
}

}  // namespace walpost::test
