// What the application and the DBA do to the tables.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "e2e/random/steps.h"
#include "e2e/random/world.h"

namespace walpost::test::explore {
namespace {

using Ending = Application::Ending;
using Flaw = Event::Flaw;

bool HasChildren(const Setup& setup) {
  return setup.shape == Setup::Shape::kPartitioned || setup.shape == Setup::Shape::kInherited;
}

void Write(World& world, Dice& dice) { world.application.Write(dice); }

void WriteBad(World& world, Dice& dice) {
  const Flaw flaw = dice.OneOf({Flaw::kTooLarge, Flaw::kIllegalTopic});
  world.application.Write(dice, dice.From(world.schema.relations()), flaw);
}

template <Ending kEnding>
void WriteAnd(World& world, Dice& dice) {
  world.application.Write(dice, dice.From(world.schema.relations()), Flaw::kNone, kEnding);
}

template <bool kUnlogged>
void AddChild(World& world, Dice& dice) {
  const Relation child = world.schema.AddChild(dice.From(world.schema.tables()), kUnlogged, false);
  world.application.Write(dice, child);
}

// For rows that were written before their table became part of an outbox.
void DoubtSlot(const std::vector<Event*>& events, bool may_be_late) {
  for (Event* event : events) {
    event->route = std::max(event->route, Route::kUnsure);
    event->may_be_late = may_be_late;
  }
}

void AttachFullTable(World& world, Dice& dice) {
  const Relation child = world.schema.AddChild(dice.From(world.schema.tables()), false, true);
  DoubtSlot(world.application.Write(dice, child), !world.stage.setup.poll);
  world.schema.Attach(child);
}

template <bool kDrop>
void RemoveChild(World& world, Dice& dice) {
  const std::vector<Relation>& all = world.schema.relations();
  const Relation child = dice.From(all);
  if (child.name == child.table || std::ranges::count(all, child.table, &Relation::table) < 2)
    return;
  world.application.Write(dice, child);
  world.schema.Remove(child, kDrop);
}

void Truncate(World& world, Dice& dice) { world.schema.Truncate(dice.From(world.schema.tables())); }

// Its rows look like events, but are none.
void UseScratchCopy(World& world, Dice& dice) {
  const std::string& table = dice.From(world.schema.tables());
  Stage& stage = world.stage;
  stage.Execute("CREATE TABLE scratch (LIKE " + table + " INCLUDING DEFAULTS)");
  stage.Execute(
      absl::StrFormat(R"(INSERT INTO scratch VALUES (%s, '%s', 'scratch', '{"n": 0}', 0))",
                      stage.setup.integer_ids ? "1000000" : "gen_random_uuid()", table));
  stage.Execute("DROP TABLE scratch");
}

void AddOutbox(World& world, Dice& dice) {
  const std::string table(1, static_cast<char>('a' + world.schema.tables().size()));
  world.admin.Settle();
  world.stage.StopRelay();
  world.consumer.CreateTopic(table);
  world.schema.CreateOutbox(table);
  DoubtSlot(world.application.Write(dice, world.schema.relations().back()),
            !world.stage.setup.poll);
  InitSendingRows(world);
}

}  // namespace

std::vector<StepKind> DataSteps() {
  return {{"write", 10, Write},
          {"write a bad event", kCommon, WriteBad},
          {"write and delete", 2, WriteAnd<Ending::kDeleteAndCommit>, UsesSlot},
          {"write and roll back", 1, WriteAnd<Ending::kRollBack>},
          {"add a child", 3, AddChild<false>, HasChildren},
          {"add an unlogged child", 2, AddChild<true>, HasChildren},
          {"attach a table with rows", 2, AttachFullTable, HasChildren},
          {"detach a child", 2, RemoveChild<false>, HasChildren},
          {"drop a child", 2, RemoveChild<true>, HasChildren},
          {"truncate", 1, Truncate},
          {"use a scratch copy", 2, UseScratchCopy, UsesSlot},
          {"add an outbox", 1, AddOutbox, UsesSlot}};
}

}  // namespace walpost::test::explore
