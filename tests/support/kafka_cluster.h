#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/kafka_client.h"
#include "support/process.h"
#include "support/tcp_proxy.h"

namespace walpost::test {

// JVM options for benchmarks. The default ones trade peak speed for a quick start.
inline constexpr char kFullSpeedJvm[] = "-Xmx1g";

struct KafkaOptions {
  int brokers = 1;
  // Broker settings. A name that starts with "--" goes to the storage tool, such as --add-scram.
  Settings settings;
  // If set (PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL), each broker gets a second listener,
  // named CLIENT, that speaks it and is advertised through a TcpProxy.
  std::string client_protocol;
  std::string jvm;
};

// Private KRaft brokers, numbered from 0, each a controller too. Topics are created on first use,
// with 12 partitions and a replica on every broker.
class KafkaCluster : public KafkaClient {
 public:
  explicit KafkaCluster(const KafkaOptions& options = {});
  ~KafkaCluster();

  // For Freeze, Thaw, Kill and Terminate. Its err() is the broker's log since its last start.
  Process& broker(int node = 0);
  // Starts a broker, killing it first if it runs, and waits until it takes connections.
  void Restart(int node = 0);

  // The bootstrap servers and proxies of the CLIENT listeners.
  std::string client_address() const;
  TcpProxy& proxy(int node = 0);

 private:
  struct Node;
  using Nodes = std::vector<std::unique_ptr<Node>>;

  KafkaCluster(const KafkaOptions& options, Nodes nodes);
  static Nodes NewNodes(const KafkaOptions& options);
  static std::string Addresses(const Nodes& nodes, bool proxied);
  void Format(int index, const KafkaOptions& options) const;
  void Launch(Node& node) const;

  std::string jvm_;
  Nodes nodes_;
};

// Runs a class of org.apache.kafka.tools, such as AclCommand, against the cluster.
Outcome RunKafkaTool(const KafkaClient& kafka, const std::string& tool, const Args& args);

// Waits until a server that was just started takes connections. Throws its log if it does not.
void AwaitPort(Process& server, int port);

}  // namespace walpost::test
