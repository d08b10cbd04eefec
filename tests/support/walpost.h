#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "support/process.h"

namespace walpost::test {

// The product as a user runs it: the binary that $WALPOST names, or else this build's, in a
// working folder of its own.
class Walpost {
 public:
  explicit Walpost(Args common_flags = {}) : flags(std::move(common_flags)) {}

  static std::string Binary();

  Outcome Call(const Args& args, const std::string& input = "", Duration deadline = kPatience);
  // Call, but throws unless the command exits 0.
  Outcome Must(const Args& args, Duration deadline = kPatience);
  // Runs in the background until it is stopped or this object goes.
  Process& Start(const Args& args = {"run"});

  // The working folder, where walpost.yaml goes.
  const ScratchDir& folder() const { return folder_; }
  // The standard error of every background process so far.
  std::string Logs() const;

  // Given after each command's arguments, except a "--flag value" that those hold already.
  Args flags;
  Settings environment;
  std::string binary = Binary();

 private:
  std::unique_ptr<Process> Spawn(const Args& args, const std::string& input) const;

  ScratchDir folder_{"walpost"};
  std::vector<std::unique_ptr<Process>> started_;
};

std::ostream& operator<<(std::ostream& out, const Outcome& outcome);

}  // namespace walpost::test
