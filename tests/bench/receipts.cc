#include "bench/receipts.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

#include "absl/strings/str_format.h"
#include "bench/lab.h"
#include "bench/measure.h"
#include "bench/timing.h"

namespace walpost::bench {
namespace {

constexpr int kRows = 10'000'000;
constexpr int kTables = 2000;
constexpr char kColumns[] =
    "(id int, aggregatetype text DEFAULT 'order', aggregateid text DEFAULT 'key', "
    "payload text DEFAULT '{}', created_at timestamptz)";

std::string Quartiles(std::vector<double> values, double scale) {
  std::ranges::sort(values);
  const auto at = [&](size_t quarters) {
    return scale * values[quarters * (values.size() - 1) / 4];
  };
  return absl::StrFormat("%.2f (%.2f to %.2f)", at(2), at(1), at(3));
}

test::Args FlagsFor(Lab& lab, const std::string& database, const std::string& slot) {
  return {"--postgres", lab.PostgresUrl(Link::kLoopback, database),
          "--kafka",    lab.Brokers(Link::kLoopback),
          "--slot",     slot,
          "--set",      "outbox.topic=" + slot + ".{aggregatetype}",
          "--set",      "outbox.columns.created=created_at",
          "--set",      "postgres.existing_rows=send",
          "--set",      "kafka.receipts_topic=" + slot + ".receipts"};
}

std::string Row(const std::string& what, const Timing& timing) {
  return absl::StrFormat("| %s | %.1f | %.0f |\n", what, timing.seconds, timing.peak_rss_mb);
}

std::string PruneMany(Lab& lab, bool partitions) {
  const std::string name = lab.NewName();
  lab.postgres().CreateDatabase(name);
  lab.kafka().CreateTopic(name + ".order", 1);
  test::SqlSession sql = lab.postgres().Connect(name);
  test::Walpost walpost(FlagsFor(lab, name, name));
  if (partitions)
    sql.Sql(absl::StrFormat("CREATE TABLE outbox %s PARTITION BY RANGE (created_at)", kColumns));
  const auto day = [](int ago) { return absl::StrFormat("current_date - %d", ago); };
  for (int i = 1; i <= kTables; ++i) {
    if (partitions) {
      sql.Sql(absl::StrFormat("CREATE TABLE t%d PARTITION OF outbox FOR VALUES FROM (%s) TO (%s)",
                              i, day(i), day(i - 1)));
    } else {
      sql.Sql(absl::StrFormat("CREATE TABLE t%d %s", i, kColumns));
      walpost.flags.insert(walpost.flags.end(), {"--table", absl::StrFormat("t%d", i)});
    }
  }
  walpost.Must({"init"}, test::kFetchPatience);
  for (int i = 1; i <= kTables; ++i)
    sql.Sql(absl::StrFormat("INSERT INTO t%d (id, created_at) VALUES (%d, %s)", i, i, day(i)));
  walpost.Start();
  walpost.Must({"drain"}, test::kFetchPatience);
  const Timing timing = Time(walpost, {"prune", "--older-than", "0s"});
  if (sql.Holds(partitions ? "SELECT EXISTS (TABLE outbox)" : "SELECT EXISTS (TABLE t1000)"))
    throw std::runtime_error("prune left rows behind");
  return Row(absl::StrFormat("`prune`, %d %s", kTables, partitions ? "partitions" : "tables"),
             timing);
}

}  // namespace

std::string MeasureBeside(Lab& lab, const std::string& other, int rounds) {
  const Scenario scenario{.load = {.events = 500'000, .per_transaction = 100}};
  const std::array binaries = {test::Walpost::Binary(), other};
  std::array<std::vector<double>, 2> rates;
  std::array<std::vector<double>, 2> costs;
  std::vector<double> ratios;
  // The first round warms the broker.
  for (int round = -1; round < rounds; ++round) {
    for (const int turn : {0, 1}) {
      const int which = (round + turn + 2) % 2;
      setenv("WALPOST", binaries[which].c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
      const Figures figures = Measure(lab, scenario, Contender::kWalpost);
      if (round < 0) continue;
      rates[which].push_back(figures.events_per_second);
      costs[which].push_back(figures.cpu_us_per_event);
    }
    if (round >= 0) ratios.push_back(rates[0].back() / rates[1].back());
  }
  return absl::StrFormat(
      "| Median (quartiles) | Thousand events a second | CPU an event, µs |\n|---|---|---|\n"
      "| This build | %s | %s |\n| The other | %s | %s |\n\nRatio of rates in a round: %s\n",
      Quartiles(rates[0], 1e-3), Quartiles(costs[0], 1), Quartiles(rates[1], 1e-3),
      Quartiles(costs[1], 1), Quartiles(ratios, 1));
}

std::string MeasureReceipts(Lab& lab) {
  std::string table = "| | Seconds | Peak RSS, MB |\n|---|---:|---:|\n";
  table += PruneMany(lab, false) + PruneMany(lab, true);

  const Scenario scenario{
      .load = {.events = kRows, .per_transaction = 100, .payload = "'{}'::jsonb"}};
  const std::string database = lab.Backlog(scenario.load);
  Trial trial(lab, scenario, database);
  trial.CreateTopics();
  test::Walpost walpost(FlagsFor(lab, database, trial.slot()));
  table += Row("`run --until-caught-up`, adopting the slot",
               Time(walpost, {"run", "--until-caught-up"}));
  table += Row("`verify --receipts`", Time(walpost, {"verify", "--receipts"}));
  size_t bytes = 0;
  lab.kafka().Scan({trial.slot() + ".receipts"}, [&](const test::KafkaRecord& record) {
    bytes += record.value.value_or("").size();
  });
  return table + absl::StrFormat("\nReceipts take %.2f bytes an event.\n",
                                 static_cast<double>(bytes) / kRows);
}

}  // namespace walpost::bench
