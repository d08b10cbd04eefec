#include "base/retry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/status.h"

namespace walpost {
namespace {

TEST(BackoffTest, DoublesUpToItsLimitAndStartsAfreshAfterACalmSpell) {
  Backoff backoff(absl::Milliseconds(300));
  std::vector<int64_t> waits;
  for (const int second : {0, 1, 2, 3, 4, 60, 61})
    waits.push_back(absl::ToInt64Milliseconds(backoff.Next(absl::FromUnixSeconds(second))));
  EXPECT_THAT(waits, testing::ElementsAre(50, 100, 200, 300, 300, 50, 100));
}

TEST(RetryTest, TellsOfEachNewFailureAndGivesTheOneThatIsNotOutlasted) {
  std::vector<absl::Status> outcomes = {Outage("a"), Outage("a"), Outage("b"), ConfigError("c")};
  std::vector<bool> news;
  const absl::Status last = Retry(
      StopFlag(), [&] { return outcomes.at(news.size()); },
      [&](const absl::Status& failure, bool is_new) {
        news.push_back(is_new);
        return Outage.Is(failure);
      });
  EXPECT_EQ(last, outcomes.back());
  EXPECT_THAT(news, testing::ElementsAre(true, false, true, true));
}

TEST(AwaitTest, LooksOnceEvenWithNoTimeAndEndsOnAStop) {
  StopFlag stop;
  EXPECT_TRUE(Await(stop, {}, [] { return true; }).value());
  EXPECT_FALSE(Await(stop, {}, [] { return false; }).value());
  stop.Raise();
  EXPECT_TRUE(Outage.Is(Await(stop, absl::InfiniteDuration(), [] { return false; }).status()));
}

}  // namespace
}  // namespace walpost
