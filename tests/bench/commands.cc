#include "bench/commands.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "absl/strings/str_format.h"
#include "bench/lab.h"
#include "bench/timing.h"

namespace walpost::bench {
namespace {

using std::chrono::milliseconds;

// The share of a core that a relay with nothing to do uses, once it has started.
double IdleShare(test::Process& relay) {
  constexpr std::chrono::duration<double> kSpan(20);
  std::this_thread::sleep_for(milliseconds(2000));
  const double before = relay.CpuSeconds();
  std::this_thread::sleep_for(kSpan);
  return (relay.CpuSeconds() - before) / kSpan.count();
}

// From just before the commit to the broker's stamp, which is in whole milliseconds.
double LiveP99(Lab& lab, const std::string& topic, size_t events) {
  std::vector<double> delays;
  for (const test::KafkaRecord& record : lab.kafka().Await(topic, events))
    delays.push_back(record.timestamp_ms + 0.5 - std::stod(*record.value));
  std::ranges::sort(delays);
  return delays[(delays.size() - 1) * 99 / 100];
}

}  // namespace

std::string MeasureCommands(Lab& lab, int rows) {
  const Scenario scenario{.load = {.events = rows, .per_transaction = 100}};
  const std::string database = lab.Backlog(scenario.load);
  test::SqlSession sql = lab.postgres().Connect(database);
  sql.Sql("CREATE INDEX ON outbox (created_at)");
  sql.Sql("VACUUM ANALYZE outbox");
  Trial trial(lab, scenario, database);
  trial.CreateTopics();
  test::Walpost walpost({"--postgres", lab.PostgresUrl(Link::kLoopback, database), "--kafka",
                         lab.Brokers(Link::kLoopback), "--slot", trial.slot(), "--set",
                         "outbox.topic=" + trial.slot() + ".{aggregatetype}", "--set",
                         "outbox.columns.created=created_at", "--set",
                         "postgres.existing_rows=send"});

  std::string table = absl::StrFormat(
      "| %d rows | Seconds | Rows/s | Peak RSS, MB |\n|---|---:|---:|---:|\n", rows);
  const auto add = [&](const char* name, int count, const Timing& timing) {
    absl::StrAppendFormat(&table, "| `%s` | %.2f | %s | %.0f |\n", name, timing.seconds,
                          count == 0 ? "" : absl::StrFormat("%.0fk", count / timing.seconds / 1e3),
                          timing.peak_rss_mb);
  };
  add("run --until-caught-up", rows, Time(walpost, {"run", "--until-caught-up"}));
  const auto topic_of = [&](const char* type) { return trial.slot() + "." + type; };
  test::Process& relay = walpost.Start();
  const double idle_share = IdleShare(relay);
  add("status", 0, Time(walpost, {"status"}));
  add("doctor", 0, Time(walpost, {"doctor"}));
  add("drain", 0, Time(walpost, {"drain"}));
  add("inbox", rows,
      Time(walpost, {"inbox", "--topic", topic_of("order0"), "--create-table", "--until-caught-up",
                     "--postgres", lab.postgres().CreateDatabase("consumer")}));
  walpost.Must({"drain"}, test::kFetchPatience);
  add("verify", rows, Time(walpost, {"verify"}));
  const std::string id =
      sql.Value("SELECT id FROM outbox OFFSET $1 LIMIT 1", {std::to_string(rows / 2)});
  add("trace", 0, Time(walpost, {"trace", id}));
  add("replay --all", rows, Time(walpost, {"replay", "--all"}));

  const auto write = [&](const char* type) {
    sql.Sql(
        "INSERT INTO outbox VALUES (gen_random_uuid(), $1, 'key', 'Live', "
        "to_jsonb(extract(epoch FROM clock_timestamp()) * 1000), now() + interval '1 day')",
        {type});
  };
  // The first event of a topic waits for a look-up, and is too few to move a p99 of hundreds.
  for (const char* type : {"calm", "pruning"})
    lab.kafka().CreateTopic(topic_of(type), 1, {{"message.timestamp.type", "LogAppendTime"}});
  constexpr size_t kCalmEvents = 1000;
  for (size_t i = 0; i < kCalmEvents; ++i, std::this_thread::sleep_for(milliseconds(4)))
    write("calm");
  size_t events = 0;
  add("prune", rows, Time(walpost, {"prune", "--older-than", "0s"}, [&] {
        write("pruning");
        ++events;
      }));
  if (sql.Number("SELECT count(*) FROM outbox WHERE type <> 'Live'") != 0)
    throw std::runtime_error("prune left rows behind");
  absl::StrAppendFormat(&table, "\nLive p99: %.1f ms before pruning, %.1f ms during it.\n\n",
                        LiveP99(lab, topic_of("calm"), kCalmEvents),
                        LiveP99(lab, topic_of("pruning"), events));
  absl::StrAppendFormat(&table, "An idle relay uses %.2f%% of a core.\n", 100 * idle_share);
  return table;
}

}  // namespace walpost::bench
