#include "e2e/random/steps.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "e2e/random/violation.h"
#include "e2e/random/world.h"

namespace walpost::test::explore {
namespace {

// Whether it succeeded at last.
bool Init(World& world, const Args& command) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (world.admin.RunAndFollow(command)) return true;
  }
  return false;
}

// As psql would, one statement at a time.
void RunDryRunsSql(World& world) {
  const Args command = {"init", "--dry-run", "--existing", "send"};
  if (!Init(world, command)) return;
  std::string statement;
  for (const std::string& line : Args(absl::StrSplit(world.stage.Call(command).out, '\n'))) {
    if (line.empty() || line.starts_with("--")) continue;
    statement += line + " ";
    if (line.ends_with(';')) world.stage.Execute(std::exchange(statement, ""));
  }
}

}  // namespace

const std::vector<StepKind>& StepKinds() {
  static const std::vector<StepKind> kinds = [] {
    std::vector<StepKind> all;
    for (const auto& group : {DataSteps(), BreakSteps(), CommandSteps()})
      all.insert(all.end(), group.begin(), group.end());
    return all;
  }();
  return kinds;
}

const StepKind& KindOf(const Step& step) {
  const auto kind = std::ranges::find(StepKinds(), step.name, &StepKind::name);
  if (kind == StepKinds().end()) throw std::runtime_error("no such step: " + step.name);
  return *kind;
}

void InitSendingRows(World& world) {
  if (!Init(world, {"init", "--existing", "send"})) return;
  world.inspector.RequireSent("init --existing send exits 0 without sending", [](const Event& it) {
    return it.owed() && it.route == Route::kTableOnly;
  });
}

void Begin(World& world, Dice& dice) {
  using enum Setup::Start;
  Stage& stage = world.stage;
  const Setup::Start start = stage.setup.start;
  for (const std::string& table : stage.setup.two_tables ? Args{"a", "b"} : Args{"a"}) {
    world.consumer.CreateTopic(table);
    world.schema.CreateOutbox(table);
  }
  if (start == kSlotBeforePublication) {
    stage.Execute("SELECT pg_create_logical_replication_slot('" + stage.name + "', 'pgoutput')");
    stage.slot_in_doubt = true;
  }
  if (start != kEmpty) {
    for (Event* event : world.application.Write(dice)) {
      // With a slot that init did not make, it may leave these rows to the relay.
      event->may_be_late = start > kExistingSend;
      if (start == kExistingSkip) event->given_up = Event::GivenUp::kLeftByInit;
    }
  }
  world.schema.CreatePublication();
  if (start == kDbaRunsSql) RunDryRunsSql(world);

  if (start == kEmpty || start == kExistingSkip || stage.setup.poll) {
    if (!Init(world, start == kExistingSkip ? Args{"init", "--existing", "skip"} : Args{"init"}))
      throw Violation("init fails", "its hints do not help");
    return;
  }
  InitSendingRows(world);
  // Until a checkpoint exists, walpost cannot know of anything that happens to the slot.
  if (start != kExistingSend) world.admin.Settle();
}

}  // namespace walpost::test::explore
