#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <iostream>
#include <list>
#include <map>
#include <random>
#include <ranges>

#include "e2e/chaos/audit.h"
#include "e2e/chaos/relay_pair.h"
#include "e2e/chaos/writers.h"

namespace walpost::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kBrokers = 3;

// Faults that overlap begin in this order, since those of the relays need PostgreSQL to answer.
enum class Part { kKafka, kNetwork, kRelay, kPostgres };

struct Fault {
  Part part;
  std::string name;
  std::function<void()> begin;
  std::function<void()> end = [] {};
};

// Both guarantees and both control stores run side by side on the same servers, and meet the same
// faults.
class ChaosTest : public testing::Test {
 protected:
  void TearDown() override {
    if (!HasFailure()) return;
    for (const RelayPair& pair : pairs_) std::cerr << pair.mode() << ":\n" << pair.Logs();
  }

  std::vector<Fault> Faults() {
    const auto broker = [this]() -> Process& { return kafka_.broker(node_); };
    const auto restart_broker = [this] { kafka_.Restart(node_); };
    const auto start_postgres = [this] { postgres_.Start(); };
    const auto replace = OnPairs(&RelayPair::ReplaceActive);
    const auto freeze = OnPairs([](RelayPair& pair) { pair.active().Freeze(); });
    const auto thaw = OnPairs([](RelayPair& pair) { pair.active().Thaw(); });
    const auto heal_kafka = OnKafkaProxies(&TcpProxy::Heal);
    const auto heal_postgres = [this] { postgres_proxy_.Heal(); };
    return {
        {Part::kKafka, "kill a broker", [=] { broker().Kill(); }, restart_broker},
        // Its leaders move away, and move back once it has caught up.
        {Part::kKafka, "stop a broker", [=] { broker().Terminate(); }, restart_broker},
        {Part::kKafka, "freeze a broker", [=] { broker().Freeze(); }, [=] { broker().Thaw(); }},
        {Part::kNetwork, "cut Kafka's connections", OnKafkaProxies(&TcpProxy::Refuse), heal_kafka},
        {Part::kNetwork, "stall one broker's connections", [this] { kafka_.proxy(node_).Stall(); },
         heal_kafka},
        {Part::kNetwork, "lose Kafka's acknowledgements",
         OnKafkaProxies([](TcpProxy& proxy) { proxy.Stall(TcpProxy::Direction::kToClient); }),
         OnKafkaProxies([](TcpProxy& proxy) {
           proxy.Cut();
           proxy.Heal();
         })},
        {Part::kNetwork, "cut PostgreSQL's connections", [this] { postgres_proxy_.Cut(); }},
        {Part::kNetwork, "stall PostgreSQL's connections", [this] { postgres_proxy_.Stall(); },
         heal_postgres},
        {Part::kRelay, "kill the relay", OnPairs([](RelayPair& pair) { pair.active().Kill(); }),
         replace},
        {Part::kRelay, "stop the relay", OnPairs(&RelayPair::StopActive), replace},
        {Part::kRelay, "freeze the relay", freeze, thaw},
        {Part::kRelay, "freeze the relay while its standby takes over",
         OnPairs([](RelayPair& pair) {
           pair.active().Freeze();
           pair.EvictActive();
         }),
         thaw},
        {Part::kPostgres, "crash PostgreSQL", [this] { postgres_.Crash(); }, start_postgres},
        {Part::kPostgres, "stop PostgreSQL", [this] { postgres_.Stop(); }, start_postgres},
        {Part::kPostgres, "freeze PostgreSQL", [this] { FreezePostgres(); },
         [this] { SignalPostgres(SIGCONT); }},
    };
  }

  // Takes up to three faults, each of another part, off the deck.
  std::vector<Fault> Deal(std::vector<Fault>& deck) {
    std::vector<Fault> hand;
    for (unsigned wanted = soak_ > 0s ? 1 + (random_() % 3) : 3; wanted > 0; --wanted) {
      const auto fault = std::ranges::find_if(deck, [&](const Fault& candidate) {
        return std::ranges::count(hand, candidate.part, &Fault::part) == 0;
      });
      if (fault == deck.end()) break;
      hand.push_back(*fault);
      deck.erase(fault);
    }
    std::ranges::sort(hand, {}, &Fault::part);
    return hand;
  }

  void Inflict(const std::vector<Fault>& hand) {
    node_ = static_cast<int>(random_() % kBrokers);
    for (const Fault& fault : hand) {
      std::cout << (Clock::now() - start_) / 1s << " s: " << fault.name << '\n' << std::flush;
      ++counts_[fault.name];
      fault.begin();
      SleepUpTo(300ms);
    }
    // A soak's faults often outlast the servers' timeouts.
    SleepUpTo(soak_ > 0s ? 8s : 1500ms);
    for (const Fault& fault : std::views::reverse(hand)) fault.end();

    const auto healed = Clock::now();
    for (RelayPair& pair : pairs_) pair.AwaitCaughtUp();
    recoveries_.push_back(std::chrono::duration_cast<Duration>(Clock::now() - healed));
    CountLeaderMoves();
    SleepUpTo(soak_ > 0s ? 6s : 200ms);
  }

  void CountLeaderMoves() {
    const std::vector<int> leaders = kafka_.Leaders(pairs_.front().topic());
    for (size_t i = 0; i < std::min(leaders.size(), leaders_.size()); ++i) {
      if (leaders[i] != leaders_[i]) ++leader_moves_;
    }
    leaders_ = leaders;
  }

  void PrintFaults() {
    for (const auto& [name, count] : counts_) std::cout << count << " x " << name << '\n';
    std::ranges::sort(recoveries_);
    std::cout << (Clock::now() - start_) / 1s << " s, " << recoveries_.size()
              << " rounds, at least " << leader_moves_
              << " leader moves; all slots caught up after a median of "
              << recoveries_[recoveries_.size() / 2].count() << " ms, at most "
              << recoveries_.back().count() << " ms\n";
  }

  // Zero deals every fault once.
  const std::chrono::seconds soak_{std::stoi(Environment("WALPOST_SOAK_SECONDS", "0"))};
  const uint32_t seed_ = std::stoul(Environment("WALPOST_CHAOS_SEED", "1"));
  std::mt19937 random_{seed_};
  PostgresServer postgres_{{.settings = {{"wal_sender_timeout", "5s"}}}};
  TcpProxy postgres_proxy_{postgres_.port()};
  KafkaCluster kafka_{{.brokers = kBrokers,
                       .settings = {{"leader.imbalance.check.interval.seconds", "5"}},
                       .client_protocol = "PLAINTEXT"}};
  std::list<RelayPair> pairs_;
  Clock::time_point start_;

 private:
  std::function<void()> OnPairs(const std::function<void(RelayPair&)>& action) {
    return [this, action] { std::ranges::for_each(pairs_, action); };
  }

  std::function<void()> OnKafkaProxies(const std::function<void(TcpProxy&)>& action) {
    return [this, action] {
      for (int node = 0; node < kBrokers; ++node) action(kafka_.proxy(node));
    };
  }

  // Each of the server's processes leads a group of its own, so each needs its own signal.
  void FreezePostgres() {
    frozen_ = postgres_.Sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
    SignalPostgres(SIGSTOP);
  }

  void SignalPostgres(int signal) {
    postgres_.process().Signal(signal);
    for (const auto& row : frozen_) kill(std::stoi(row[0]), signal);
  }

  void SleepUpTo(Duration limit) {
    std::this_thread::sleep_for(Duration(random_() % limit.count()));
  }

  int node_ = 0;
  SqlRows frozen_;
  std::map<std::string, int> counts_;
  std::vector<Duration> recoveries_;
  std::vector<int> leaders_;
  int leader_moves_ = 0;
};

TEST_F(ChaosTest, KeepsBothGuaranteesThroughFaultsOfEveryPart) {
  std::cout << "WALPOST_CHAOS_SEED=" << seed_ << '\n';
  std::list<Writers> writers;
  for (const char* mode : {"at_least_once", "exactly_once", "postgres_store"}) {
    const RelayPair& pair = pairs_.emplace_back(mode, postgres_, postgres_proxy_, kafka_);
    writers.emplace_back(pair.url(), mode, random_());
  }
  for (RelayPair& pair : pairs_) pair.AwaitCaughtUp();
  CountLeaderMoves();

  start_ = Clock::now();
  std::vector<Fault> deck;
  do {
    if (deck.empty()) {
      deck = Faults();
      std::ranges::shuffle(deck, random_);
    }
    Inflict(Deal(deck));
  } while (soak_ > 0s ? Clock::now() - start_ < soak_ : !deck.empty());
  writers.clear();
  PrintFaults();

  for (RelayPair& pair : pairs_) {
    pair.AwaitCaughtUp();
    const int64_t peak_rss = pair.Finish();
    SqlSession db(pair.url());
    Findings findings;
    // Consumers see a transaction a moment after its commit is acknowledged.
    const auto complete = [&] {
      return (findings = AuditTopic(db, kafka_, pair.topic())).lost == 0;
    };
    EXPECT_TRUE(WaitFor(complete, 15s)) << "events were lost";
    std::cout << pair.mode() << ": " << findings << "; " << pair.takeovers()
              << " takeovers; peak RSS " << (peak_rss >> 20) << " MiB\n";
    EXPECT_GT(findings.committed, 100);
    EXPECT_EQ(findings.invented, 0);
    EXPECT_EQ(findings.reordered, 0);
    EXPECT_TRUE(pair.mode() != "exactly_once" || findings.duplicates == 0);
  }
}

TEST(AuditTest, FindsEachKindOfDamage) {
  const auto record = [](const char* id, const char* payload, int partition = 0) {
    return KafkaRecord{
        .partition = partition, .key = "k", .value = payload, .headers = {{"id", id}}};
  };
  const KafkaRecord first = record("a", "1");
  const KafkaRecord second = record("b", "2");
  const std::vector<std::pair<std::vector<KafkaRecord>, Findings>> cases = {
      {{first, second}, {.committed = 2}},
      {{second}, {.committed = 2, .lost = 1}},
      {{first, second, record("c", "3")}, {.committed = 2, .invented = 1}},
      {{first, record("b", "altered")}, {.committed = 2, .lost = 1, .invented = 1}},
      {{second, first}, {.committed = 2, .reordered = 1}},
      {{first, record("b", "2", 1)}, {.committed = 2, .reordered = 1}},
      {{first, second, first}, {.committed = 2, .duplicates = 1}},
  };
  for (const auto& [records, expected] : cases) {
    Audit audit({{"a", "k", "1", "1"}, {"b", "k", "2", "2"}});
    for (const KafkaRecord& each : records) audit.See(each);
    EXPECT_EQ(audit.findings(), expected);
  }
}

}  // namespace
}  // namespace walpost::test
