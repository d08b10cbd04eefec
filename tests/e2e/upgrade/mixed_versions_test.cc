// A released relay and this one stand by for each other. scripts/upgrade runs it.
#include <array>
#include <iostream>

#include "e2e/chaos/audit.h"
#include "e2e/chaos/writers.h"
#include "e2e/relay_fixture.h"
#include "e2e/upgrade/stored.h"

namespace walpost::test {
namespace {

class MixedVersionsTest : public RunningRelayTest, public testing::WithParamInterface<std::string> {
 protected:
  // Until the relay, which alone can hold the slot, has delivered traffic that is yet to come.
  void AwaitTraffic(Process& relay) {
    const auto rows = [&] { return db().Number("SELECT count(*) FROM outbox"); };
    const int64_t before = rows();
    ASSERT_TRUE(WaitFor([&] { return rows() >= before + 100; }));
    const std::string end = WalEnd();
    ASSERT_TRUE(WaitFor([&] { return SlotReached(end) || !relay.Running(); })) << relay.err();
    ASSERT_TRUE(relay.Running()) << relay.err();
  }
};

TEST_P(MixedVersionsTest, EachTakesOverFromTheOtherAndNothingIsLost) {
  walpost().flags.insert(walpost().flags.end(), {"--set", "delivery.guarantee=" + GetParam(),
                                                 "--set", "outbox.columns.created=created_at"});
  const std::array<std::string, 2> binaries = {Environment("WALPOST_RELEASED"), Walpost::Binary()};
  kafka().CreateTopic(Topic(), 3);
  walpost().binary = binaries[0];
  Init();
  Process* active = &StartUntil("streaming from");
  {
    const Writers writers(url(), Unique("order"), 1);
    // Each version is stopped, then killed, and the new one streams last.
    for (int round = 0; round < 5; ++round) {
      SCOPED_TRACE(round);
      walpost().binary = binaries.at((round + 1) % 2);
      Process& standby = StartUntil("standby: ");
      ASSERT_NO_FATAL_FAILURE(AwaitTraffic(*active));
      if (round < 2) {
        ASSERT_EQ(active->Terminate().exit_code, 0);
      } else {
        active->Kill();
      }
      active = &standby;
      ASSERT_NO_FATAL_FAILURE(AwaitTraffic(*active));
    }
  }
  walpost().Must({"drain"});

  Findings findings;
  // A transaction shows a moment after its commit is acknowledged.
  std::ignore = WaitFor([&] { return (findings = AuditTopic(db(), kafka(), Topic())).lost == 0; });
  std::cout << GetParam() << ": " << findings << "\n";
  EXPECT_GE(findings.committed, 1000);
  EXPECT_EQ(findings,
            (Findings{.committed = findings.committed,
                      .duplicates = GetParam() == "exactly_once" ? 0 : findings.duplicates}));
  walpost().Must({"verify"});
}

INSTANTIATE_TEST_SUITE_P(Released, MixedVersionsTest,
                         testing::ValuesIn(IfReleasedIsGiven({"at_least_once", "exactly_once"})),
                         [](const auto& guarantee) { return guarantee.param; });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(MixedVersionsTest);

}  // namespace
}  // namespace walpost::test
