// The whole product, under set-ups and steps that a seed draws. See docs/testing.md.
#include <gmock/gmock.h>

#include <iostream>

#include "e2e/fixture.h"
#include "e2e/random/hints.h"
#include "e2e/random/oracle.h"
#include "e2e/random/play.h"
#include "e2e/random/shrink.h"
#include "e2e/random/violation.h"

namespace walpost::test::explore {
namespace {

using Clock = std::chrono::steady_clock;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr Duration kShrinkingTime = 240s;

std::vector<uint32_t> Seeds() {
  const std::string seed = Environment("WALPOST_RANDOM_SEED");
  if (!seed.empty()) return {static_cast<uint32_t>(std::stoul(seed))};
  // All but the poller's, 9, fail on 0.1.0, each for another fault.
  return {5, 7, 8, 9, 19, 24, 29, 31, 33, 34};
}

class RandomTest : public EndToEndTest, public testing::WithParamInterface<uint32_t> {
 protected:
  std::optional<Failure> PlayAfresh(const Plan& plan) {
    return Play(plan, postgres(), kafka(), Unique(std::to_string(++plays_)));
  }

  void PlaySeed(uint32_t seed) {
    Plan plan = DrawPlan(seed);
    std::cout << "seed " << seed << "\n" << plan << std::flush;
    const Clock::time_point start = Clock::now();
    std::optional<Failure> failure = PlayAfresh(plan);
    std::cout << "seed " << seed << " took " << (Clock::now() - start) / 1s
              << " s: " << (failure ? failure->kind : "passed") << std::endl;
    if (!failure) return;

    plan.steps.resize(failure->steps);
    if (Environment("WALPOST_RANDOM_SHRINK") != "off") {
      const Clock::time_point deadline = Clock::now() + kShrinkingTime;
      plan = Shrink(plan, [&](const Plan& candidate) {
        if (Clock::now() > deadline) return false;
        std::optional<Failure> again = PlayAfresh(candidate);
        if (!again || again->kind != failure->kind) return false;
        failure = std::move(again);
        return true;
      });
    }
    ADD_FAILURE() << "WALPOST_RANDOM_SEED=" << seed << ": " << failure->message << "\n"
                  << plan << failure->transcript << failure->relay_logs;
  }

 private:
  int plays_ = 0;
};

TEST_P(RandomTest, KeepsEveryPromise) {
  const Clock::time_point end =
      Clock::now() + std::stoi(Environment("WALPOST_RANDOM_SECONDS", "0")) * 1s;
  uint32_t seed = GetParam();
  do {
    PlaySeed(seed++);
  } while (Clock::now() < end);
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomTest, testing::ValuesIn(Seeds()),
                         testing::PrintToStringParamName());

TEST(RandomHintsTest, FindsCommandsAndSqlButNotProse) {
  const Advice advice = ReadAdvice(
      "error: walpost recover is not a hint here\n"
      "hint: Raise it, and walpost carries on. Or: walpost skip 'public.a/42' --reason TEXT\n"
      "hint: Run walpost decide 7 outbox if it was, or else walpost decide 7 other.\n"
      "hint: Run ALTER TABLE \"public\".\"p\" SET LOGGED. Then run walpost verify --repair to "
      "send them.\n");
  EXPECT_THAT(advice.statements, ElementsAre(R"(ALTER TABLE "public"."p" SET LOGGED)"));
  EXPECT_THAT(
      advice.commands,
      ElementsAre(Args{"skip", "public.a/42", "--reason", "TEXT"}, Args{"decide", "7", "outbox"},
                  Args{"decide", "7", "other"}, Args{"verify", "--repair"}));
}

// The kind of violation in seeing these of the events 1 and 2, which share a key.
std::string Verdict(bool exactly_once, const Event& first, const Args& arrivals) {
  Oracle oracle(exactly_once);
  for (Event event : {first, Event()}) {
    event.number = oracle.next_number();
    event.id = event.payload = std::to_string(event.number);
    oracle.Commit(event);
  }
  try {
    for (const std::string& id : arrivals)
      oracle.See({.key = "", .value = id, .headers = {{"id", id}}});
  } catch (const Violation& violation) {
    return violation.kind();
  }
  return "";
}

TEST(RandomOracleTest, AllowsOnlyWhatTheGuaranteesDo) {
  EXPECT_THAT(Verdict(false, {}, {"1", "2", "1", "2"}), IsEmpty());
  EXPECT_EQ(Verdict(false, {}, {"3"}), "invented");
  EXPECT_EQ(Verdict(false, {.key = "other"}, {"1"}), "altered");
  EXPECT_EQ(Verdict(false, {}, {"2", "1"}), "reordered");
  EXPECT_THAT(Verdict(false, {.may_be_late = true}, {"2", "1"}), IsEmpty());
  EXPECT_EQ(Verdict(false, {.settled = true}, {"1", "1"}), "resent");
  EXPECT_EQ(Verdict(true, {}, {"1", "1"}), "repeated");
  EXPECT_THAT(Verdict(true, {.may_repeat = true}, {"1", "1"}), IsEmpty());
}

TEST(RandomShrinkTest, KeepsOnlyWhatTheFailureNeeds) {
  const Step write{"write", 1};
  const Step prune{"prune", 2};
  const Step other{"status", 3};
  const Plan plan{{.shape = explore::Setup::Shape::kInherited, .quarantine = true, .marker = true},
                  {other, other, write, other, other, prune, other}};
  const Plan shrunk = Shrink(plan, [&](const Plan& candidate) {
    return candidate.setup.marker && std::ranges::count(candidate.steps, write) == 1 &&
           std::ranges::count(candidate.steps, prune) == 1;
  });
  EXPECT_EQ(shrunk.setup, explore::Setup{.marker = true});
  EXPECT_THAT(shrunk.steps, ElementsAre(write, prune));
}

}  // namespace
}  // namespace walpost::test::explore
