#include "e2e/random/shrink.h"

#include <algorithm>

#include "e2e/random/steps.h"

namespace walpost::test::explore {

Plan Shrink(Plan plan, const std::function<bool(const Plan&)>& still_fails) {
  const auto adopt = [&](const Plan& candidate) {
    if (!still_fails(candidate)) return false;
    plan = candidate;
    return true;
  };
  for (size_t chunk = std::max<size_t>(plan.steps.size() / 2, 1); chunk > 0; chunk /= 2) {
    for (size_t at = 0; at < plan.steps.size();) {
      Plan shorter = plan;
      const auto first = shorter.steps.begin() + at;
      shorter.steps.erase(first, first + std::min(chunk, plan.steps.size() - at));
      if (!adopt(shorter)) at += chunk;
    }
  }
  for (size_t needed = 0; needed < SimplerSetups(plan.setup).size();) {
    Plan simpler{SimplerSetups(plan.setup)[needed], plan.steps};
    std::erase_if(simpler.steps,
                  [&](const Step& step) { return !KindOf(step).Suits(simpler.setup); });
    if (!adopt(simpler)) ++needed;
  }
  return plan;
}

}  // namespace walpost::test::explore
