// The operator's commands.
#include "e2e/random/steps.h"
#include "e2e/random/violation.h"
#include "e2e/random/world.h"

namespace walpost::test::explore {
namespace {

// Half of the time a complaint is left standing, for later steps to meet.
void Try(World& world, Dice& dice, const Args& command) {
  if (dice.OneIn(2)) {
    world.admin.RunAndFollow(command);
  } else {
    world.admin.Run(command);
  }
}

void Verify(World& world, Dice& dice) {
  Try(world, dice,
      dice.OneOf<Args>({{"verify"},
                        {"verify"},
                        {"verify", "--receipts"},
                        {"verify", "--since", "1h"},
                        {"verify", "--repair"}}));
}

void Prune(World& world, Dice& dice) {
  const bool all_too_young = dice.OneIn(world.stage.setup.local_time ? 2 : 6);
  Args command = {"prune", "--older-than", all_too_young ? "1h" : "0s"};
  if (dice.OneIn(3)) command.insert(command.end(), {"--archive-file", "archive.jsonl"});
  const size_t rows = world.inspector.Rows().size();
  Try(world, dice, command);
  if (all_too_young && !world.stage.setup.retention && world.inspector.Rows().size() < rows)
    throw Violation("prune removed young rows", "none is an hour old");
}

void Trace(World& world, Dice& dice) {
  if (world.stage.oracle.events().empty()) return;
  const std::string id = dice.From(world.stage.oracle.events()).id;
  const std::vector<Event*> events = Named(world.stage.oracle, id);
  if (world.admin.Run({"trace", id}).exit_code != 0 || events.size() > 1) return;
  world.inspector.RequireArrived("trace exits 0 for an unsent event",
                                 [&](const Event& event) { return &event == events[0]; });
}

void Pause(World& world, Dice& dice) {
  world.admin.Run({"pause", "--reason", "maintenance"});
  world.application.Write(dice);
  if (dice.OneIn(2)) world.admin.Run({"resume"});
}

void AdvanceSlot(World& world, Dice& dice) {
  world.stage.StopRelay();
  world.application.Write(dice);
  world.admin.Run({"slot", "advance", "--force"});
}

}  // namespace

std::vector<StepKind> CommandSteps() {
  return {{"start the relay", 5, [](World& world, Dice&) { world.stage.StartRelay(); }},
          {"stop the relay", 2, [](World& world, Dice&) { world.stage.StopRelay(); }},
          {"catch up", 5,
           [](World& world, Dice& dice) { Try(world, dice, world.admin.CatchUpCommand()); }},
          {"settle", 2, [](World& world, Dice&) { world.admin.Settle(); }},
          {"status", 3, [](World& world, Dice& dice) { Try(world, dice, {"status"}); }},
          {"doctor", 1, [](World& world, Dice&) { world.admin.Run({"doctor"}); }, UsesSlot},
          {"verify", kCommon, Verify},
          {"prune", kCommon, Prune},
          {"trace", 1, Trace},
          {"replay", 1, [](World& world, Dice&) { world.admin.Run({"replay", "--all"}); }},
          {"recover", 2, [](World& world, Dice& dice) { Try(world, dice, {"recover"}); }, UsesSlot},
          {"init again", 1, [](World& world, Dice& dice) { Try(world, dice, {"init"}); }},
          {"pause", 1, Pause},
          {"slot advance --force", 2, AdvanceSlot, UsesSlot}};
}

}  // namespace walpost::test::explore
