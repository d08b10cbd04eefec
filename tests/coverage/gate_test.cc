#include "coverage/gate.h"

#include <gtest/gtest.h>

#include "base/clock.h"

namespace walpost::coverage {
namespace {

constexpr relay::Position kEarly{Lsn{100}, 1};
constexpr relay::Position kLate{Lsn{100}, 2};

class GateTest : public testing::Test {
 protected:
  // With the flag raised, AdvanceTo looks once and does not wait.
  GateTest() { stop_.Raise(); }

  Wakeup wakeup_;
  StopFlag stop_;
  Gate gate_{wakeup_};
};

TEST_F(GateTest, HoldsTheStreamUntilOpenedButNotForEver) {
  EXPECT_EQ(gate_.Turn({}), std::nullopt);
  gate_.Close();
  EXPECT_EQ(gate_.Turn({}), relay::Position());
  const absl::Time deadline = gate_.deadline();
  EXPECT_LE(deadline, MonotonicNow() + absl::Seconds(10));
  gate_.Hold();
  EXPECT_EQ(gate_.deadline(), deadline);
  gate_.Open();
  EXPECT_EQ(gate_.Turn({}), std::nullopt);
}

TEST_F(GateTest, TheBarrierMovesOnlyForwardUntilTheNextClosing) {
  gate_.Close();
  gate_.AdvanceTo(kLate, stop_);
  gate_.AdvanceTo(kEarly, stop_);
  EXPECT_EQ(gate_.Turn({}), kLate);
  gate_.Open();
  gate_.Hold();
  EXPECT_EQ(gate_.Turn({}), kLate);
  gate_.Close();
  EXPECT_EQ(gate_.Turn({}), relay::Position());
}

TEST_F(GateTest, AdvancingSucceedsOnceAllEarlierEventsAreSettled) {
  gate_.Turn({.settled_before = kEarly});
  EXPECT_TRUE(gate_.AdvanceTo(kEarly, stop_));
  EXPECT_FALSE(gate_.AdvanceTo(kLate, stop_));
}

TEST_F(GateTest, DoesNotWaitForARelayThatIsHaltedOrPaused) {
  for (const relay::State state : {relay::State::kHalted, relay::State::kPaused}) {
    gate_.Turn({.state = state, .settled_before = kEarly});
    EXPECT_FALSE(gate_.AdvanceTo(kLate, StopFlag()));
  }
}

}  // namespace
}  // namespace walpost::coverage
