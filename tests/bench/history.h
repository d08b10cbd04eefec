#pragma once

#include <string>

namespace walpost::bench {

class Lab;

// Times verify, trace, replay and prune on a table of this many rows. Gives a Markdown table.
std::string MeasureHistory(Lab& lab, int rows);

}  // namespace walpost::bench
