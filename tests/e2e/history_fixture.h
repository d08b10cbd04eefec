#pragma once

#include <numeric>
#include <string>
#include <vector>

#include "e2e/relay_fixture.h"

namespace walpost::test {

// The text of the first field of that name in a report, less its quotes.
inline std::string FieldOf(const Outcome& outcome, const std::string& name) {
  const size_t key = outcome.out.find('"' + name + "\":");
  if (key == std::string::npos) return "no such field in: " + outcome.out + outcome.err;
  const std::string rest = outcome.out.substr(key + name.size() + 3);
  if (rest.starts_with('"')) return rest.substr(1, rest.find('"', 1) - 1);
  return rest.substr(0, rest.find_first_of(",}"));
}

// For the commands that work from retained rows.
class HistoryFixture : public RunningRelayTest {
 protected:
  void Init(int partitions = 1) {
    kafka().CreateTopic(Topic(), partitions);
    walpost().Must({"init", "--create-table"});
  }
  void MoveSlotBehindItsBack() {
    AwaitIdleSlot();
    db().Sql("SELECT pg_replication_slot_advance($1, pg_current_wal_flush_lsn())", {name()});
  }
  void DropSlotBehindItsBack() {
    AwaitIdleSlot();
    db().Sql("SELECT pg_drop_replication_slot($1)", {name()});
  }

  // Runs a command with --json, and checks its exit code and some of its report's fields.
  Outcome Expect(Args command, int exit_code, const Settings& fields = {}) {
    command.emplace_back("--json");
    Outcome outcome = walpost().Call(command);
    EXPECT_EQ(outcome.exit_code, exit_code) << command[0] << ": " << outcome;
    for (const auto& [field, value] : fields)
      EXPECT_EQ(FieldOf(outcome, field), value) << field << " of " << outcome;
    return outcome;
  }

  std::string IdOf(int number) {
    return db().Value("SELECT id FROM outbox WHERE payload ->> 'n' = $1", {std::to_string(number)});
  }
  int64_t Rows() { return db().Number("SELECT count(*) FROM outbox"); }
  std::vector<int> NumbersIn(const std::string& topic) {
    std::vector<int> numbers;
    for (const KafkaRecord& record : kafka().Read(topic)) numbers.push_back(NumberOf(record));
    return numbers;
  }
  static std::vector<int> OneTo(int last) {
    std::vector<int> numbers(last);
    std::iota(numbers.begin(), numbers.end(), 1);
    return numbers;
  }

  // Starts a command whose sending is slow, and kills it once some of that has arrived.
  void KillWhileSending(Args command) {
    const int64_t before = kafka().EndOffsetSum(Topic());
    command.insert(command.end(),
                   {"--set", "delivery.buffer=1KiB", "--set", "kafka.properties.linger.ms=200"});
    Process& process = walpost().Start(command);
    ASSERT_TRUE(WaitFor([&] { return kafka().EndOffsetSum(Topic()) > before; }));
    ASSERT_TRUE(process.Running());
    process.Kill();
  }
};

}  // namespace walpost::test
