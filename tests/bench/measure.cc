#include "bench/measure.h"

#include <libpq-fe.h>
#include <librdkafka/rdkafka.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <future>
#include <map>
#include <random>
#include <stdexcept>

#include "absl/strings/substitute.h"
#include "bench/lab.h"
#include "bench/textbook_poller.h"

namespace walpost::bench {
namespace {

using absl::Substitute;
using Seconds = std::chrono::duration<double>;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

constexpr double kLongestTrialSeconds = 180;
// Asking more often would take the broker's time from the relay.
constexpr Seconds kProgressInterval{0.05};
constexpr int kLiveWarmUpSeconds = 2;

// On the clock that both servers stamp with.
double Now() { return Seconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

double PeakRssMb(test::Process& relay) { return static_cast<double>(relay.PeakRssBytes()) / 1e6; }

template <typename Condition>
void Await(test::Process& relay, Condition done) {
  for (const double start = Now(); !done(); std::this_thread::sleep_for(kProgressInterval)) {
    if ((!relay.Running() && !done()) || Now() - start > kLongestTrialSeconds) {
      throw std::runtime_error("not every event arrived\n" + relay.err());
    }
  }
}

struct Arrivals {
  int events = 0;
  double first = INFINITY;
  double last = 0;
};

Arrivals ReadBack(Lab& lab, const Trial& trial, int events) {
  Arrivals arrivals;
  std::vector<bool> seen(events);
  std::map<std::string, std::map<int, int>> latest;  // By topic and partition.
  std::string fault;
  lab.kafka().Scan(trial.topics(), [&](const test::KafkaRecord& record) {
    const int number = EventNumber(record.Header("id").value_or("no id"));
    if (seen.at(number)) return;
    seen[number] = true;
    if (std::exchange(latest[record.topic][record.partition], number) > number) {
      fault = "is out of order";
    }
    if (!record.value || record.value->empty()) fault = "has no payload";
    if (!fault.empty()) throw std::runtime_error(Substitute("event $0 $1", number, fault));
    ++arrivals.events;
    const double stored = static_cast<double>(record.timestamp_ms) / 1e3;
    arrivals.first = std::min(arrivals.first, stored);
    arrivals.last = std::max(arrivals.last, stored);
  });
  return arrivals;
}

// Reads again if need be, since the last Kafka transaction may not have committed yet.
Arrivals CheckArrivals(Lab& lab, const Trial& trial, int events) {
  Arrivals arrivals;
  if (!test::WaitFor([&] { return (arrivals = ReadBack(lab, trial, events)).events == events; })) {
    throw std::runtime_error(Substitute("$0 of $1 events arrived", arrivals.events, events));
  }
  return arrivals;
}

Figures Drain(Lab& lab, const Scenario& scenario, Contender contender) {
  const Load& load = scenario.load;
  Trial trial(lab, scenario, lab.Backlog(load));
  trial.CreateTopics();
  const double started = Now();
  test::Process& relay = trial.Start(contender);

  // Topics fill evenly, so one stands for all.
  const auto stored = [&](const std::string& topic) {
    return lab.kafka().EndOffsetSum(topic) * load.topics;
  };
  int64_t early = 0;
  Await(relay, [&] { return (early = stored(trial.topics()[0])) > 0; });
  const double relay_cpu = relay.CpuSeconds();
  const int walsender = trial.WalsenderPid();
  const auto walsender_cpu = [&] { return walsender == 0 ? NAN : test::CpuSecondsOf(walsender); };
  const double walsender_cpu_before = walsender_cpu();
  const double sampled = Now();

  Figures figures;
  Await(relay, [&] {
    figures.peak_rss_mb = PeakRssMb(relay);
    const int64_t count = stored(trial.topics()[0]);
    // Towards the end, the walsender is already past this backlog.
    if (count < load.events * 3 / 4) {
      figures.walsender_busy = (walsender_cpu() - walsender_cpu_before) / (Now() - sampled);
    }
    return count >= load.events;
  });
  figures.cpu_us_per_event =
      (relay.CpuSeconds() - relay_cpu) * 1e6 / static_cast<double>(load.events - early);
  for (const std::string& topic : trial.topics()) {
    Await(relay, [&] { return stored(topic) >= load.events; });
  }
  const Arrivals arrivals = CheckArrivals(lab, trial, load.events);
  figures.events_per_second = load.events / (arrivals.last - arrivals.first);
  figures.first_record_ms = (arrivals.first - started) * 1e3;
  return figures;
}

// Events for each second of the walsender's CPU time, while it is read in the way that costs it
// least: in long bursts behind a small window, so that the kernel merges its sends.
Figures Ceiling(Lab& lab, const Scenario& scenario) {
  const std::string database = lab.Backlog(scenario.load);
  const Trial trial(lab, scenario, database);
  const test::SqlSession stream(lab.PostgresUrl(scenario.link, database) + " replication=database");
  PGconn* connection = stream.handle();
  const int window = 128 << 10;
  setsockopt(PQsocket(connection), SOL_SOCKET, SO_RCVBUF, &window, sizeof window);
  const std::string start = Substitute(
      "START_REPLICATION SLOT $0 LOGICAL 0/0 (proto_version '1', publication_names 'walpost')",
      trial.slot());
  PQclear(PQexec(connection, start.c_str()));

  const Seconds pause(scenario.link == Link::kUnixSocket ? 0.0002 : 0.01);
  constexpr int kTagOffset = 25;  // After XLogData's header.
  double cpu_before = 0;
  for (int inserts = 0; inserts < scenario.load.events;) {
    char* frame = nullptr;
    const int size = PQgetCopyData(connection, &frame, /*async=*/1);
    const Owned<void> owner(frame, PQfreemem);
    if (size > kTagOffset && frame[0] == 'w' && frame[kTagOffset] == 'I' && inserts++ == 0) {
      cpu_before = test::CpuSecondsOf(PQbackendPID(connection));
    }
    if (size > 0) continue;
    pollfd socket = {PQsocket(connection), POLLIN};
    if (poll(&socket, 1, 0) == 0) std::this_thread::sleep_for(pause);
    if (size < 0 || PQconsumeInput(connection) == 0) {
      throw std::runtime_error(PQerrorMessage(connection));
    }
  }
  return {.events_per_second =
              scenario.load.events / (test::CpuSecondsOf(PQbackendPID(connection)) - cpu_before)};
}

Figures Textbook(Lab& lab, const Scenario& scenario) {
  const std::string database = lab.Backlog(scenario.load);
  Trial trial(lab, scenario, database);
  trial.CreateTopics();
  RunTextbookPoller(lab.postgres().Connect(database), lab.kafka().address(), trial.topics()[0]);
  const Arrivals arrivals = CheckArrivals(lab, trial, scenario.load.events);
  return {.events_per_second = scenario.load.events / (arrivals.last - arrivals.first)};
}

// Writes events at random moments, as independent users would. Gives the time of each commit.
std::vector<double> WriteLive(test::SqlSession sql, const Scenario& scenario, int events) {
  sql.Sql(Substitute("PREPARE write (int) AS $0 RETURNING extract(epoch FROM clock_timestamp())",
                     InsertEvents(scenario.load, "$1", "$1")));
  std::mt19937 random(events);
  std::exponential_distribution<double> interval(scenario.live_rate);
  std::vector<double> committed;
  for (double due = Now(); std::ssize(committed) < events; due += interval(random)) {
    std::this_thread::sleep_for(Seconds(due - Now()));
    committed.push_back(std::stod(sql.Value(Substitute("EXECUTE write($0)", committed.size()))));
  }
  return committed;
}

// Follows a topic as an application that cares for latency would.
class LiveConsumer {
 public:
  LiveConsumer(const std::string& brokers, const std::string& topic, int partitions) {
    rd_kafka_conf_t* conf = rd_kafka_conf_new();
    for (const auto& [name, value] : test::Settings{{"bootstrap.servers", brokers},
                                                    {"group.id", topic},
                                                    {"enable.auto.commit", "false"},
                                                    {"fetch.wait.max.ms", "100"},
                                                    {"socket.nagle.disable", "true"}}) {
      rd_kafka_conf_set(conf, name.c_str(), value.c_str(), nullptr, 0);
    }
    std::array<char, 512> error{};
    consumer_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, conf, error.data(), error.size()));
    if (consumer_ == nullptr) throw std::runtime_error(error.data());
    rd_kafka_poll_set_consumer(consumer_.get());
    const Owned<rd_kafka_topic_partition_list_t> all(rd_kafka_topic_partition_list_new(partitions),
                                                     rd_kafka_topic_partition_list_destroy);
    for (int partition = 0; partition < partitions; ++partition) {
      rd_kafka_topic_partition_list_add(all.get(), topic.c_str(), partition)->offset = 0;
    }
    rd_kafka_assign(consumer_.get(), all.get());
  }

  // The number of the next event.
  int Next() {
    const Owned<rd_kafka_message_t> message(
        rd_kafka_consumer_poll(consumer_.get(), test::kPatience.count()), rd_kafka_message_destroy);
    rd_kafka_headers_t* headers = nullptr;
    const void* id = nullptr;
    size_t size = 0;
    if (message == nullptr || message->err != 0 ||
        rd_kafka_message_headers(message.get(), &headers) != 0 ||
        rd_kafka_header_get_last(headers, "id", &id, &size) != 0) {
      throw std::runtime_error("the consumer did not get every event");
    }
    return EventNumber(std::string(static_cast<const char*>(id), size));
  }

 private:
  Owned<rd_kafka_t> consumer_{nullptr, rd_kafka_destroy};
};

Figures Latency(Lab& lab, const Scenario& scenario, Contender contender) {
  const std::string database = lab.NewDatabase(scenario.load);
  Trial trial(lab, scenario, database);
  trial.CreateTopics();
  LiveConsumer consumer(lab.kafka().address(), trial.topics()[0], scenario.partitions);
  test::Process& relay = trial.Start(contender);
  // A poller has no walsender.
  Await(relay, [&] { return scenario.load.marked || trial.WalsenderPid() != 0; });

  const int warm_up = kLiveWarmUpSeconds * scenario.live_rate;
  const int events = warm_up + scenario.load.events;
  auto writer = std::async(std::launch::async, WriteLive, lab.postgres().Connect(database),
                           std::cref(scenario), events);
  std::vector<double> delays(events);
  double cpu_before = 0;
  for (int count = 0; count < events; ++count) {
    if (count == warm_up) cpu_before = relay.CpuSeconds();
    const int number = consumer.Next();
    delays.at(number) = Now();
  }
  const double cpu = relay.CpuSeconds() - cpu_before;
  std::ranges::transform(delays, writer.get(), delays.begin(), std::minus());
  CheckArrivals(lab, trial, events);

  delays.erase(delays.begin(), delays.begin() + warm_up);
  std::ranges::sort(delays);
  return {.cpu_us_per_event = cpu * 1e6 / scenario.load.events,
          .peak_rss_mb = PeakRssMb(relay),
          .p50_ms = delays[delays.size() / 2] * 1e3,
          .p99_ms = delays[(delays.size() - 1) * 99 / 100] * 1e3};
}

}  // namespace

Figures Measure(Lab& lab, const Scenario& scenario, Contender contender) {
  if (contender == Contender::kCeiling) return Ceiling(lab, scenario);
  if (contender == Contender::kTextbook) return Textbook(lab, scenario);
  if (contender != Contender::kWalpost) lab.Worker(contender);  // Its start is not the trial's.
  return scenario.live_rate > 0 ? Latency(lab, scenario, contender)
                                : Drain(lab, scenario, contender);
}

}  // namespace walpost::bench
