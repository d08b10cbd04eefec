// What goes wrong around the relay: its process, its slot, its publication and its topics.
#include "e2e/random/steps.h"
#include "e2e/random/world.h"

namespace walpost::test::explore {
namespace {

bool HasSlot(Stage& stage) {
  return stage.db.Holds("SELECT true FROM pg_replication_slots WHERE slot_name = $1", {stage.name});
}

bool HasPublication(Stage& stage) { return stage.db.Holds("SELECT true FROM pg_publication"); }

void Break(Stage& stage) { stage.needs_recover = stage.slot_in_doubt = true; }

void Kill(World& world, Dice& dice) {
  world.stage.StartRelay();
  world.application.Write(dice);
  std::this_thread::sleep_for(Duration(dice.Below(150)));
  world.stage.KillRelay();
}

void CutConnections(World& world, Dice& dice) {
  world.application.Write(dice);
  world.stage.Execute(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() "
      "AND backend_type IN ('client backend', 'walsender') AND pid <> pg_backend_pid()");
  world.stage.NoteInterruption();
}

void LoseBacklog(World& world, Dice& dice, const std::string& sql) {
  Stage& stage = world.stage;
  stage.StopRelay();
  if (!HasSlot(stage)) return;
  world.application.Write(dice);
  stage.Execute(sql);
  Break(stage);
  for (Event* event : stage.oracle.Unarrived()) {
    event->in_gap |= event->route == Route::kSlot;
    event->route = Route::kTableOnly;
  }
}

void DropSlot(World& world, Dice& dice) {
  LoseBacklog(world, dice, "SELECT pg_drop_replication_slot('" + world.stage.name + "')");
}

void AdvanceSlot(World& world, Dice& dice) {
  LoseBacklog(
      world, dice,
      "SELECT pg_replication_slot_advance('" + world.stage.name + "', pg_current_wal_flush_lsn())");
}

void DropPublication(World& world, Dice& dice) {
  world.stage.Execute("DROP PUBLICATION IF EXISTS walpost");
  Break(world.stage);
  world.application.Write(dice);
}

// By a route that the publication allows.
void LeaveAndComeBack(World& world, Dice& dice) {
  Stage& stage = world.stage;
  const Relation into = dice.From(world.schema.relations());
  if (!HasPublication(stage)) return;
  if (world.schema.Lists(into.table)) {
    stage.Execute("ALTER PUBLICATION walpost DROP TABLE ONLY " + into.table);
    Break(stage);
    world.application.Write(dice, into);
    stage.Attempt("ALTER PUBLICATION walpost ADD TABLE ONLY " + into.table);
  } else if (stage.setup.shape != Setup::Shape::kPartitionedByMarker &&
             stage.Attempt("ALTER TABLE " + into.name + " SET UNLOGGED")) {
    world.application.Write(dice, into);
    stage.Execute("ALTER TABLE " + into.name + " SET LOGGED");
    stage.slot_in_doubt = true;
  }
}

bool FollowsSchema(const Setup& setup) {
  return setup.publication == Setup::Publication::kSchema && setup.shape == Setup::Shape::kPlain;
}

void VisitOtherSchema(World& world, Dice& dice) {
  Stage& stage = world.stage;
  Relation moved = dice.From(world.schema.relations());
  stage.Execute("CREATE SCHEMA IF NOT EXISTS other; ALTER TABLE " + moved.name +
                " SET SCHEMA other");
  moved.name = "other." + moved.name;
  stage.slot_in_doubt = true;
  world.application.Write(dice, moved);
  stage.Execute("ALTER TABLE " + moved.name + " SET SCHEMA public");
}

void SuspendInserts(World& world, Dice& dice) {
  if (!HasPublication(world.stage)) return;
  world.stage.Execute("ALTER PUBLICATION walpost SET (publish = '')");
  world.application.Write(dice);
  world.stage.Execute("ALTER PUBLICATION walpost SET (publish = 'insert')");
  world.stage.slot_in_doubt = true;
}

void SwapTable(World& world, Dice& dice) {
  world.stage.StopRelay();
  world.application.Write(dice);
  world.schema.Swap(dice.From(world.schema.tables()));
  world.stage.slot_in_doubt = true;
  world.application.Write(dice);
}

void AgeTopics(World& world, Dice& /*dice*/) {
  world.admin.RunAndFollow(world.admin.CatchUpCommand());
  world.consumer.Age();
}

}  // namespace

std::vector<StepKind> BreakSteps() {
  return {{"kill the relay", 3, Kill},
          {"cut connections", 1, CutConnections},
          {"drop the slot", 3, DropSlot, UsesSlot},
          {"advance the slot by SQL", 1, AdvanceSlot, UsesSlot},
          {"drop the publication", 1, DropPublication, UsesSlot},
          {"leave the publication and come back", 2, LeaveAndComeBack, UsesSlot},
          {"visit another schema", 3, VisitOtherSchema, FollowsSchema},
          {"suspend inserts", 1, SuspendInserts, UsesSlot},
          {"swap the table", 1, SwapTable, UsesSlot},
          {"age the topics", kCommon, AgeTopics,
           [](const Setup& setup) { return setup.topics != Setup::Topics::kLasting; }}};
}

}  // namespace walpost::test::explore
