#pragma once

#include <map>
#include <string>
#include <vector>

#include "e2e/random/dice.h"
#include "e2e/random/schema.h"

namespace walpost::test::explore {

// Writes events, one transaction at a time, and tells the oracle.
class Application {
 public:
  enum class Ending { kCommit, kDeleteAndCommit, kRollBack };

  Application(Stage& stage, Schema& schema) : stage_(stage), schema_(schema) {}

  // Writes a few events, one of them with `flaw`, and returns those that were committed.
  std::vector<Event*> Write(Dice& dice, const Relation& into, Event::Flaw flaw = Event::Flaw::kNone,
                            Ending ending = Ending::kCommit);
  // The same, into any relation.
  std::vector<Event*> Write(Dice& dice) { return Write(dice, dice.From(schema_.relations())); }

 private:
  Event Draw(Dice& dice, const Relation& into, Event::Flaw flaw, int number);
  void AwaitDeletionsCounted(const std::string& relation, int64_t count);

  Stage& stage_;
  Schema& schema_;
  std::map<std::string, int> last_ids_;  // By table.
};

}  // namespace walpost::test::explore
