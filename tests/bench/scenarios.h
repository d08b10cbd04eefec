#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/process.h"

namespace walpost::bench {

// SQL for the payload of event number i: an order of about 320 bytes.
inline constexpr char kOrder[] = R"(jsonb_build_object(
    'order', i, 'customer', md5(i::text), 'status', 'PLACED', 'currency', 'EUR', 'total', i * 0.25,
    'lines', jsonb_build_array(
        jsonb_build_object('product', md5('a' || i), 'count', 2, 'price', 12.5),
        jsonb_build_object('product', md5('b' || i), 'count', 1, 'price', 7.95)),
    'note', md5('c' || i)))";

// What is written to the outbox. Scenarios with equal loads share one backlog.
struct Load {
  int events = 0;
  int per_transaction = 1;
  std::string payload = kOrder;
  int topics = 1;
  int other_rows = 0;   // Written to another table in each transaction.
  bool marked = false;  // The table has the sent marker and the trigger. Each trial gets its own.

  bool operator==(const Load&) const = default;
};

enum class Link : uint8_t {
  kLoopback,
  kUnixSocket,  // To PostgreSQL. Debezium has none, and stays on TCP.
  kTls,         // To PostgreSQL.
  kDelayed,     // A proxy adds 2 ms to the round trip to each server.
};

enum class Contender : uint8_t {
  kWalpost,
  kTunedDebezium,
  kDefaultDebezium,
  kCeiling,   // What the walsender could send if it never waited and nobody did anything with it.
  kTextbook,  // The usual poller: lock 100 rows, publish them, mark them, commit.
};

struct Scenario {
  std::string name;
  std::string group;
  std::string title;
  Load load;
  // Events a second, written while the relay runs, to measure latency. If 0, the load is written
  // beforehand, to measure how fast the backlog drains.
  int live_rate = 0;
  int partitions = 12;
  Link link = Link::kLoopback;
  std::vector<Contender> rivals = {Contender::kTunedDebezium, Contender::kCeiling};
  std::string baseline;  // The scenario to compare walpost with; else it is the tuned Debezium.

  test::Settings settings;   // For walpost's --set.
  test::Settings files;      // Names and contents, for its working folder.
  test::Settings connector;  // Makes Debezium do the same.
};

const std::vector<Scenario>& Scenarios();

}  // namespace walpost::bench
