#include "postgres/wal/read_pacer.h"

#include <gtest/gtest.h>

namespace walpost::postgres {
namespace {

using absl::Microseconds;
using absl::Milliseconds;

// A walsender that sends messages of one size at a steady pace.
struct Sender {
  void Send(int messages) {
    for (int i = 0; i < messages; ++i) {
      now += interval;
      pacer.OnBegin(now - age);
      pacer.OnMessage(bytes, now);
    }
  }

  ReadPacer pacer{Distance::kLoopback};
  size_t bytes = 1024;
  absl::Duration interval = Microseconds(10);
  absl::Duration age = absl::Minutes(1);
  absl::Time now = absl::UnixEpoch();
};

double PauseMs(Sender& sender) { return absl::ToDoubleMilliseconds(sender.pacer.TakePause()); }

TEST(ReadPacerTest, NeverPausesALiveStream) {
  Sender sender{.age = Milliseconds(5)};
  for (int i = 0; i < 5000; ++i) {
    sender.Send(1);
    ASSERT_EQ(PauseMs(sender), 0);
  }
}

TEST(ReadPacerTest, PauseFollowsTheSendersRate) {
  Sender sender;
  sender.Send(3000);
  EXPECT_NEAR(PauseMs(sender), 10.2, 0.1);
  sender.bytes *= 4;
  sender.Send(3000);
  EXPECT_NEAR(PauseMs(sender), 2.55, 0.1);
}

TEST(ReadPacerTest, PausesOnceWhenTheBacklogEndsAndNotForTheNextLiveEvent) {
  Sender sender;
  sender.Send(3000);
  EXPECT_GT(PauseMs(sender), 0);
  EXPECT_EQ(PauseMs(sender), 0);
  sender.age = Milliseconds(1);
  sender.Send(1);
  EXPECT_EQ(PauseMs(sender), 0);
}

TEST(ReadPacerTest, OneLongTransactionBecomesABacklog) {
  Sender sender;
  sender.pacer.OnBegin(sender.now);
  for (int i = 1; i <= 6000; ++i) {
    sender.pacer.OnMessage(1024, sender.now + i * Microseconds(10));
    if (i == 4000) {
      EXPECT_EQ(PauseMs(sender), 0);
    }
  }
  EXPECT_GT(PauseMs(sender), 0);
}

TEST(ReadPacerTest, ASenderThatWePausedForTooLongDoesNotLengthenThePause) {
  Sender sender;
  for (int burst = 0; burst < 20; ++burst) {
    sender.Send(1024);
    sender.now += Milliseconds(8);
  }
  EXPECT_NEAR(PauseMs(sender), 10.2, 0.1);
}

TEST(ReadPacerTest, EachLinkBoundsThePauseOfASlowBacklog) {
  for (const auto& [distance, longest_ms] : {std::pair{Distance::kLoopback, 20.0},
                                             {Distance::kNearby, 10.0},
                                             {Distance::kDistant, 1.0},
                                             {Distance::kUnix, 0.25}}) {
    Sender sender{.pacer = ReadPacer(distance), .bytes = 30, .interval = Microseconds(100)};
    sender.Send(2000);
    EXPECT_EQ(PauseMs(sender), longest_ms);
  }
}

TEST(ReadPacerTest, OutlastsStepsOfTheServersClock) {
  Sender sender;
  for (const absl::Duration step : {absl::Hours(1), -absl::Hours(2)}) {
    sender.now += step;
    for (int i = 0; i < 30; ++i) {
      sender.Send(100);
      const double pause = PauseMs(sender);
      EXPECT_GE(pause, 0);
      EXPECT_LE(pause, 10.3);
    }
  }
  sender.Send(1);
  EXPECT_NEAR(PauseMs(sender), 10.2, 0.1);
}

}  // namespace
}  // namespace walpost::postgres
