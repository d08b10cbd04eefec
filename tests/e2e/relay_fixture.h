#pragma once

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "e2e/fixture.h"

namespace walpost::test {

// Steps and checks that tests of a running relay share.
class RunningRelayTest : public EndToEndTest {
 protected:
  void Init() { walpost().Must({"init", "--create-table"}); }
  void CatchUp(Args flags = {}) {
    flags.insert(flags.begin(), {"run", "--until-caught-up"});
    walpost().Must(flags);
  }
  Process& StartUntil(const std::string& logged, const Args& args = {"run"}) {
    Process& relay = walpost().Start(args);
    AwaitLog(relay, logged);
    return relay;
  }
  static void AwaitLog(Process& relay, const std::string& text) {
    if (!WaitFor([&] { return absl::StrContains(relay.err(), text) || !relay.Running(); }) ||
        !relay.Running()) {
      throw std::runtime_error("the relay did not stay up and log: " + text + "\n" + relay.err());
    }
  }

  std::string Slot(const std::string& column) {
    return db().Value("SELECT " + column + " FROM pg_replication_slots WHERE slot_name = $1",
                      {name()});
  }
  std::string WalEnd() { return db().Value("SELECT pg_current_wal_lsn()"); }
  bool SlotReached(const std::string& lsn) {
    return Slot("confirmed_flush_lsn >= '" + lsn + "'") == "t";
  }
  void AwaitSlot(const std::string& lsn) {
    ASSERT_TRUE(WaitFor([&] { return SlotReached(lsn); }));
  }
  void AwaitIdleSlot() {
    ASSERT_TRUE(WaitFor([&] { return Slot("active") == "f"; }));
  }

  // The command exits with `code`, and its error names `cause` and a next step.
  void ExpectError(const Args& args, int code, const std::string& cause) {
    const Outcome outcome = walpost().Call(args);
    EXPECT_EQ(outcome.exit_code, code) << outcome;
    EXPECT_TRUE(absl::StrContains(outcome.err, cause)) << "no \"" << cause << "\" in " << outcome;
    EXPECT_TRUE(absl::StrContains(outcome.err, "hint: ")) << outcome;
  }

  // Events 1 to `count` of InsertEvents are there, and each key's first deliveries are in order.
  // Gives the number of repeats.
  int ExpectAllInOrder(int count) {
    std::vector<bool> seen(count + 1);
    std::map<std::string, int> newest;
    int repeats = 0;
    int misplaced = 0;
    kafka().Scan({Topic()}, [&](const KafkaRecord& record) {
      const int number = NumberOf(record);
      if (seen.at(number)) {
        ++repeats;
        return;
      }
      seen[number] = true;
      misplaced += std::exchange(newest[record.key.value_or("")], number) > number ? 1 : 0;
    });
    EXPECT_EQ(std::ranges::count(seen, true), count);
    EXPECT_EQ(misplaced, 0);
    return repeats;
  }
  void ExpectEachOnce(int count) { EXPECT_EQ(ExpectAllInOrder(count), 0); }
};

}  // namespace walpost::test
