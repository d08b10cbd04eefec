#include "bench/scenarios.h"

#include <utility>

#include "support/network.h"

namespace walpost::bench {
namespace {

using enum Contender;

Load Singles() { return {.events = 250'000}; }
Load Hundreds() { return {.events = 400'000, .per_transaction = 100}; }

// Digests, which PostgreSQL cannot compress.
std::string PayloadOf(int bytes) {
  return "jsonb_build_object('order', i, 'text', (SELECT string_agg(md5(part::text), '') "
         "FROM generate_series(1, " +
         std::to_string(bytes / 32) + ") part))";
}

std::vector<Scenario> Headline() {
  return {
      {.name = "one",
       .title = "1 event a transaction",
       .load = Singles(),
       .rivals = {kTunedDebezium, kDefaultDebezium, kCeiling}},
      {.name = "hundred",
       .title = "100 events a transaction",
       .load = Hundreds(),
       .rivals = {kTunedDebezium, kDefaultDebezium, kCeiling}},
      {.name = "live-500",
       .title = "500 events a second",
       .load = {.events = 3000},
       .live_rate = 500,
       .rivals = {kTunedDebezium, kDefaultDebezium}},
  };
}

std::vector<Scenario> Shapes() {
  return {
      {.name = "ten", .title = "10 events a transaction", .load = {400'000, 10}},
      {.name = "million", .title = "One transaction of a million", .load = {1'000'000, 1'000'000}},
      {.name = "30B",
       .title = "30-byte payloads",
       .load = {600'000, 100, "jsonb_build_object('order', i, 'paid', true)"}},
      {.name = "5kB", .title = "5 kB payloads", .load = {50'000, 100, PayloadOf(5000)}},
      {.name = "500kB", .title = "500 kB payloads", .load = {500, 1, PayloadOf(500'000)}},
      {.name = "busy",
       .title = "An outbox that is 1% of the WAL",
       .load = {.events = 15'000, .other_rows = 100}},
  };
}

std::vector<Scenario> Layouts() {
  return {
      {.name = "1-partition", .title = "1 partition", .load = Hundreds(), .partitions = 1},
      {.name = "200-partitions", .title = "200 partitions", .load = Hundreds(), .partitions = 200},
      {.name = "100-topics",
       .title = "100 topics of 1 partition",
       .load = {.events = 400'000, .per_transaction = 100, .topics = 100},
       .partitions = 1},
  };
}

std::vector<Scenario> Links() {
  return {
      {.name = "unix", .title = "Unix socket", .load = Hundreds(), .link = Link::kUnixSocket},
      {.name = "tls", .title = "TLS to PostgreSQL", .load = Hundreds(), .link = Link::kTls},
      {.name = "delay",
       .title = "2 ms to each server",
       .load = Hundreds(),
       .link = Link::kDelayed,
       .rivals = {kTunedDebezium}},
  };
}

std::vector<Scenario> Latencies() {
  return {
      {.name = "live-10",
       .title = "10 events a second",
       .load = {.events = 100},
       .live_rate = 10,
       .rivals = {kTunedDebezium}},
      {.name = "live-5000",
       .title = "5,000 events a second",
       .load = {.events = 25'000},
       .live_rate = 5000,
       .rivals = {kTunedDebezium}},
  };
}

// walpost with these settings, against walpost without.
Scenario Feature(std::string name, std::string title, test::Settings settings,
                 test::Settings files = {}) {
  return {.name = std::move(name),
          .title = std::move(title),
          .load = Hundreds(),
          .rivals = {},
          .baseline = "plain",
          .settings = std::move(settings),
          .files = std::move(files)};
}

std::vector<Scenario> Features() {
  const test::Settings keys = {{"keys.json", R"({"keys": [{"kty": "oct", "kid": "bench", "k": ")" +
                                                 std::string(43, 'A') + "\"}]}"}};
  return {
      {.name = "plain", .title = "No feature", .load = Hundreds(), .rivals = {}},
      Feature("exactly-once", "Exactly once", {{"delivery.guarantee", "exactly_once"}}),
      Feature("postgres-store", "Control store in PostgreSQL", {{"control.store", "postgres"}}),
      Feature("http", "HTTP endpoint", {{"http.listen", test::LoopbackAddress(test::FreePort())}}),
      Feature("cloudevents", "CloudEvents headers", {{"outbox.envelope", "cloudevents"}}),
      Feature("protobuf", "Protobuf envelope", {{"outbox.envelope", "protobuf"}}),
      Feature("encrypt", "Encrypted payload", {{"encryption.key_file", "keys.json"}}, keys),
      Feature("encrypt-field", "One encrypted field",
              {{"encryption.key_file", "keys.json"}, {"encryption.fields", "customer"}}, keys),
  };
}

Scenario ExpandedJson(std::string name, std::string title, bool schemas) {
  return {.name = std::move(name),
          .title = std::move(title),
          .load = {.events = 200'000, .per_transaction = 100},
          .rivals = {kTunedDebezium},
          .settings = {{"outbox.encoding.value.format", schemas ? "json_with_schema" : "json"},
                       {"outbox.expand_json", "true"}},
          .connector = {{"value.converter", "org.apache.kafka.connect.json.JsonConverter"},
                        {"value.converter.schemas.enable", schemas ? "true" : "false"},
                        {"transforms.outbox.table.expand.json.payload", "true"}}};
}

std::vector<Scenario> Formats() {
  return {ExpandedJson("json", "Expanded JSON", false),
          ExpandedJson("json-schema", "Expanded JSON with schemas", true)};
}

std::vector<Scenario> Polling() {
  const Load load = {.events = 200'000, .per_transaction = 100, .marked = true};
  const test::Settings marker = {{"outbox.columns.sent", "sent_at"},
                                 {"outbox.columns.created", "created_at"}};
  test::Settings poll = marker;
  poll.emplace_back("source", "poll");
  return {
      {.name = "marker",
       .title = "Sent marker",
       .load = load,
       .rivals = {},
       .baseline = "plain",
       .settings = marker},
      {.name = "poll",
       .title = "Polling, beside the textbook loop",
       .load = load,
       .rivals = {kTextbook},
       .settings = poll},
      {.name = "poll-live",
       .title = "Polling with the trigger, 500 a second",
       .load = {.events = 3000, .marked = true},
       .live_rate = 500,
       .rivals = {},
       .settings = poll},
  };
}

}  // namespace

const std::vector<Scenario>& Scenarios() {
  static const std::vector<Scenario> all = [] {
    std::vector<Scenario> scenarios;
    for (const auto& [group, members] : {std::pair{"default", Headline()},
                                         {"shapes", Shapes()},
                                         {"layouts", Layouts()},
                                         {"links", Links()},
                                         {"latency", Latencies()},
                                         {"features", Features()},
                                         {"formats", Formats()},
                                         {"polling", Polling()}}) {
      for (const Scenario& member : members) scenarios.emplace_back(member).group = group;
    }
    return scenarios;
  }();
  return all;
}

}  // namespace walpost::bench
