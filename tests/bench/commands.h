#pragma once

#include <string>

namespace walpost::bench {

class Lab;

// Times the commands that end by themselves, on a table of this many rows. Gives a Markdown table.
std::string MeasureCommands(Lab& lab, int rows);

}  // namespace walpost::bench
