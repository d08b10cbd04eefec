#pragma once

#include <string>

namespace walpost::bench {

class Lab;

// What receipts cost, and how fast they answer. Each gives Markdown.

// The drain rate beside that of another binary, in trials that take turns.
std::string MeasureBeside(Lab& lab, const std::string& other, int rounds);
// Checking ten million rows, and pruning 2,000 tables and 2,000 partitions.
std::string MeasureReceipts(Lab& lab);

}  // namespace walpost::bench
