// WALPOST_SIM_SEED=N plays one seed and tells each step. WALPOST_SIM_SEEDS=N plays that many.

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "absl/strings/str_join.h"
#include "model/scenario.h"
#include "sim/planted_bugs.h"

namespace walpost::model {
namespace {

constexpr uint64_t kSeeds = 10000;

std::optional<uint64_t> Setting(const char* name) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): one thread.
  return text == nullptr ? std::nullopt : std::optional<uint64_t>(std::stoull(text));
}

TEST(Simulation, KeepsEveryPromise) {
  Tally tally;
  if (const std::optional<uint64_t> seed = Setting("WALPOST_SIM_SEED")) {
    ASSERT_EQ(Simulate(*seed, tally, {}, /*trace=*/true), "");
    return;
  }
  const uint64_t seeds = Setting("WALPOST_SIM_SEEDS").value_or(kSeeds);
  for (uint64_t seed = 1, failures = 0; seed <= seeds && failures < 10; ++seed) {
    const std::string violation = Simulate(seed, tally);
    if (violation.empty()) continue;
    ++failures;
    ADD_FAILURE() << violation << "; to see it again: WALPOST_SIM_SEED=" << seed;
  }
  std::cout << absl::StrJoin(tally, ", ", absl::PairFormatter(": ")) << "\n";
  for (const char* reached : {"exit 3", "duplicates", "skipped", "healed", "released", "dropped",
                              "polled", "row deleted", "stored in PostgreSQL"})
    EXPECT_GT(tally[reached], seeds / 50) << reached;
}

TEST(Simulation, ASeedPlaysOutTheSameEachTime) {
  Tally first;
  Tally second;
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    EXPECT_EQ(Simulate(seed, first), Simulate(seed, second));
  }
  EXPECT_EQ(first, second);
}

TEST(Simulation, CatchesPlantedBugs) {
  const std::vector<std::pair<Bug, std::string>> cases = {
      {Bug::kSwapsRecords, "order"},
      {Bug::kClaimsCheckpointStored, "false alarm"},
      {Bug::kForgetsLastDelivered, "duplicate"},
      {Bug::kConfirmsWhatItReceived, "loss"},
      {Bug::kNeverConfirms, "stuck"},
      {Bug::kHidesMembership, "unnoticed"},
      {Bug::kHidesTimeline, "false alarm"},
      {Bug::kParksNothing, "loss"},
      {Bug::kForgetsBlockedKeys, "order"},
      {Bug::kHidesLostParking, "loss"},
      {Bug::kAcksOnSend, "false receipt"},
      {Bug::kLosesReceipts, "no receipt"},
      {Bug::kMarksParkedRows, "false receipt"},
  };
  for (const auto& [bug, symptom] : cases) {
    Tally tally;
    uint64_t seed = 1;
    while (seed <= kSeeds && !Simulate(seed, tally, BuggySeams::Plant(bug)).starts_with(symptom))
      ++seed;
    EXPECT_LE(seed, kSeeds) << "bug " << static_cast<int>(bug) << " never showed as: " << symptom;
  }
}

}  // namespace
}  // namespace walpost::model
