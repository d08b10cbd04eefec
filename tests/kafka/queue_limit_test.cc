#include "kafka/queue_limit.h"

#include <gtest/gtest.h>

namespace walpost::kafka {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

TEST(QueueLimitTest, AllowsHalfABatchForEachPartition) {
  QueueLimit limit(kMiB);
  for (int i = 0; i < 11; ++i) limit.Add(kMiB);
  EXPECT_FALSE(limit.full(1));
  for (int i = 0; i < 9; ++i) limit.Add(kMiB);
  EXPECT_TRUE(limit.full(1));
  EXPECT_TRUE(limit.full(40));
  EXPECT_FALSE(limit.full(41));
  limit.Remove(1);
  EXPECT_FALSE(limit.full(40));
}

TEST(QueueLimitTest, IsNeverFullWithNothingInFlight) {
  QueueLimit limit(kMiB);
  for (const size_t bytes : {size_t{1}, 100 * kMiB, size_t{7}}) limit.Add(bytes);
  limit.Remove(2);
  EXPECT_TRUE(limit.full(1));
  limit.Remove(1);
  EXPECT_FALSE(limit.full(0));
}

}  // namespace
}  // namespace walpost::kafka
