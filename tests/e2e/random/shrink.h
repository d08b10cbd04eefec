#pragma once

#include <functional>

#include "e2e/random/plan.h"

namespace walpost::test::explore {

// Removes steps and simplifies the set-up for as long as the plan `still_fails`.
Plan Shrink(Plan plan, const std::function<bool(const Plan&)>& still_fails);

}  // namespace walpost::test::explore
