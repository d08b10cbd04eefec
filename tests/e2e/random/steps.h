#pragma once

#include <vector>

#include "e2e/random/dice.h"
#include "e2e/random/plan.h"

namespace walpost::test::explore {

struct World;

// Every plan may draw the kinds of at least this weight.
inline constexpr int kCommon = 4;

// A step must work after any others, since shrinking removes them freely.
struct StepKind {
  const char* name;
  int weight;
  void (*play)(World&, Dice&);
  bool (*needs)(const Setup&) = nullptr;

  bool Suits(const Setup& setup) const { return needs == nullptr || needs(setup); }
};

inline bool UsesSlot(const Setup& setup) { return !setup.poll; }

// Each has a file of its own.
std::vector<StepKind> DataSteps();
std::vector<StepKind> BreakSteps();
std::vector<StepKind> CommandSteps();

const std::vector<StepKind>& StepKinds();
const StepKind& KindOf(const Step& step);

// Makes the tables, and runs `init` in the set-up's way.
void Begin(World& world, Dice& dice);
// Runs `init --existing send`, which must send the table's rows or refuse.
void InitSendingRows(World& world);

}  // namespace walpost::test::explore
