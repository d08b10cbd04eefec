// Measures what it costs to turn one row into a record, in each format, with no server involved.
// Usage: mapping_bench [EVENTS]

#include <glog/logging.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <new>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "outbox/fixture.h"

namespace {
size_t allocations = 0;
}

[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

namespace walpost::outbox {
namespace {

// About 320 bytes. Lengths vary, so that the processor cannot learn the branches by heart.
std::vector<Values> MakeRows() {
  std::vector<Values> rows;
  for (int i = 0; i < 1024; ++i) {
    const int n = i * 7919 % 100'003;
    rows.push_back(
        {absl::StrFormat("00000000-0000-4000-8000-%012d", i), "order", std::to_string(n),
         absl::StrFormat(
             R"({"id": %d, "note": "%s", "paid": true, "items": [{"qty": %d, "sku": "sku-%d", )"
             R"("price": %d.50}, {"qty": 1, "sku": "sku-%d", "price": 19.99}], "coupon": null, )"
             R"("status": "created", "currency": "EUR", "customer": {"id": "customer-%d", )"
             R"("email": "user%d@example.com"}, "placedAt": "2024-03-09T16:20:00Z"})",
             n, std::string(n % 29, 'x'), n % 13, n % 1009, n % 211, n % 97, n, n % 5003),
         "OrderCreated"});
  }
  return rows;
}

void Measure(const std::string& name, const Config& config, const std::string& type, int events) {
  Table table(config,
              "id uuid, aggregatetype text, aggregateid text, payload " + type + ", type text");
  CHECK(table.status.ok()) << table.status;
  const std::vector<Values> values = MakeRows();
  std::vector<std::vector<pgoutput::Cell>> rows;
  std::ranges::transform(values, std::back_inserter(rows), MakeRow);

  absl::Duration best = absl::InfiniteDuration();
  for (int round = 0; round < 50; ++round) {
    allocations = 0;
    const absl::Time start = absl::Now();
    for (int i = 0; i < events; ++i) {
      CHECK(table.binding->Map(rows[i % rows.size()], kCommit, table.record).ok());
    }
    best = std::min(best, absl::Now() - start);
  }
  const double allocated = static_cast<double>(allocations) / events;
  std::cout << absl::StreamFormat("%-28s %6d ns %6d bytes %6.2f allocations\n", name,
                                  absl::ToInt64Nanoseconds(best / events), table.record.size(),
                                  allocated);
}

void MeasureAll(int events) {
  const std::string json = "encoding { value { format: JSON } }";
  const std::string schemas = "encoding { value { format: JSON_WITH_SCHEMA } }";
  const std::string debezium =
      "context_headers: true encoding { key { format: STRING } headers { format: SIMPLE } } "
      "route { column: 'aggregatetype' regex: '(.*)' replacement: 'outbox.event.$1' } ";
  const std::string expand = debezium + "expand_json: true ";
  const std::string keys = std::filesystem::temp_directory_path() / "walpost-bench-keys.json";
  std::ofstream(keys) << R"({"kty":"oct","kid":"one","k":")" << std::string(43, 'A') << "\"}";
  const std::string encryption = "encryption { key_file: '" + keys + "' } ";

  Measure("plain", MakeConfig(""), "jsonb", events);
  Measure("Debezium, strings", MakeConfig(debezium), "jsonb", events);
  Measure("JSON with schemas", MakeConfig(debezium + schemas), "jsonb", events);
  Measure("expanded jsonb", MakeConfig(expand + json), "jsonb", events);
  Measure("expanded text", MakeConfig(expand + json), "text", events);
  Measure("expanded with schemas", MakeConfig(expand + schemas), "jsonb", events);
  Measure("CloudEvents", MakeConfig("envelope: CLOUDEVENTS"), "jsonb", events);
  Measure("protobuf", MakeConfig("envelope: PROTOBUF"), "jsonb", events);
  Measure("encrypted whole", MakeConfig("", encryption), "jsonb", events);
  Measure("one field encrypted",
          MakeConfig("", encryption + "encryption { fields: 'customer.email' }"), "jsonb", events);
  std::filesystem::remove(keys);
}

}  // namespace
}  // namespace walpost::outbox

int main(int argc, char** argv) {
  int events = 20'000;
  if (argc > 1 && (!absl::SimpleAtoi(argv[1], &events) || events < 1)) {
    std::cerr << "usage: mapping_bench [EVENTS]\n";
    return 2;
  }
  walpost::outbox::MeasureAll(events);
}
