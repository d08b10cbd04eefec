#pragma once

#include <string>
#include <vector>

#include "support/process.h"

namespace walpost::test::explore {

// What an operator could copy out of walpost's hints.
struct Advice {
  std::string text;            // The hints, a line each.
  Args statements;             // From "Run ALTER TABLE ...".
  std::vector<Args> commands;  // From "walpost skip 42 --reason TEXT", less the program's name.

  bool Mentions(const std::string& words) const { return text.find(words) != std::string::npos; }
};

// Reads the "hint: " lines of a command's output.
Advice ReadAdvice(const std::string& output);

}  // namespace walpost::test::explore
