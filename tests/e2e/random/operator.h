#pragma once

#include <string>

#include "e2e/random/hints.h"
#include "e2e/random/inspector.h"

namespace walpost::test::explore {

// Runs walpost's commands, has each claim of success checked, and does what the hints say. It
// knows the truth, and uses it only where walpost asks a question.
class Operator {
 public:
  Operator(Stage& stage, Schema& schema, Consumer& consumer, Inspector& inspector)
      : stage_(stage), schema_(schema), consumer_(consumer), inspector_(inspector) {}

  // Runs a command and checks what its exit code claims.
  Outcome Run(const Args& command);
  // The same, and if it fails, follows its hints. True if it succeeded.
  bool RunAndFollow(const Args& command, int depth = 0);
  // `drain` if a relay runs, or else `run --until-caught-up`.
  Args CatchUpCommand();

  // Follows hints until walpost is caught up, nothing is parked, and `verify` exits 0. Throws a
  // Violation if they lead nowhere.
  void Settle();

 private:
  void Prepare(const Args& command);
  void Judge(const Args& command, const Outcome& outcome);
  void Follow(const Args& failed, const Outcome& outcome, int depth);
  void Obey(Args command, int depth);
  // Mends or gives up the event that walpost cannot send.
  void DealWith(const std::string& id);
  void GiveUp(Event& event, Args command, const std::string& id);
  // Runs a command on one event, naming its table too if the id alone is refused.
  bool RunOn(const Event& event, Args command, const std::string& id, const Args& flags);
  bool EmptyQuarantine();
  bool Verify();

  Stage& stage_;
  Schema& schema_;
  Consumer& consumer_;
  Inspector& inspector_;
  bool paused_ = false;
  std::string complaint_;  // The latest.
};

}  // namespace walpost::test::explore
