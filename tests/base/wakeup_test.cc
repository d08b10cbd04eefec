#include "base/wakeup.h"

#include <gtest/gtest.h>
#include <sys/time.h>

#include <csignal>

#include "base/clock.h"

namespace walpost {
namespace {

// One wait ends after an hour at most, as it does here at a signal. A day's sleep must go on.
TEST(StopFlagTest, ASleepOutlastsItsWaits) {
  ASSERT_NE(std::signal(SIGALRM, [](int) {}), SIG_ERR);
  const itimerval soon{.it_value = {.tv_usec = 10'000}};
  const StopFlag stop;
  const absl::Time began = MonotonicNow();
  ASSERT_EQ(setitimer(ITIMER_REAL, &soon, nullptr), 0);
  EXPECT_TRUE(stop.Sleep(absl::Milliseconds(100)));
  EXPECT_GE(MonotonicNow() - began, absl::Milliseconds(100));
}

}  // namespace
}  // namespace walpost
