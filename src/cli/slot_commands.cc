#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/table.h"
#include "setup/init.h"
#include "setup/slots.h"

namespace walpost::cli {
namespace {

const Flag kForce = {"--force", "", "Go on even though undelivered events would be lost"};

std::string StateOf(const report::Slot& slot) {
  if (slot.wal_status() == "lost") return "invalidated";
  if (!slot.active()) return "idle";
  return slot.holder().empty() ? "in use" : "in use by " + slot.holder();
}

absl::Status Create(Context& context) {
  // A slot without its publication and checkpoint would be a trap, so this is init without a file.
  ASSIGN_OR_RETURN(const report::InitReport done, setup::Init(context.connections(), {}));
  ASSIGN_OR_RETURN(const report::Slot slot, setup::SlotStatus(context.connections()));
  const bool created = std::ranges::any_of(done.steps(), [](const std::string& step) {
    return step.starts_with("create replication slot");
  });
  report::SlotChange change;
  change.set_name(slot.name());
  change.set_action(created ? "created" : "unchanged");
  change.set_confirmed_lsn(slot.confirmed_lsn());
  change.set_events_lost(0);
  context.Print(change,
                absl::StrFormat("Replication slot %s %s at %s.\n", Quoted(slot.name()),
                                created ? "was created" : "exists already,", slot.confirmed_lsn()));
  return absl::OkStatus();
}

absl::Status Status(Context& context) {
  ASSIGN_OR_RETURN(const report::Slot slot, setup::SlotStatus(context.connections()));
  const std::string headroom =
      slot.has_safe_wal_bytes()
          ? HumanSize(std::max<int64_t>(slot.safe_wal_bytes(), 0)) + " before it is invalidated"
          : "no cap (max_slot_wal_keep_size)";
  context.Print(slot, Align({{"Slot", slot.name()},
                             {"Database", slot.database()},
                             {"State", StateOf(slot)},
                             {"Confirmed", slot.confirmed_lsn()},
                             {"Lag", HumanSize(slot.lag_bytes())},
                             {"Retained WAL", HumanSize(slot.retained_bytes())},
                             {"Headroom", slot.wal_status() == "lost" ? "none" : headroom},
                             {"Failover", slot.failover() ? "yes" : "no"}}));
  if (slot.wal_status() != "lost") return absl::OkStatus();
  return ContinuityError("replication slot %s was invalidated", Quoted(slot.name()))
      .Hint("Run walpost recover to send what is missing.");
}

absl::Status List(Context& context) {
  ASSIGN_OR_RETURN(postgres::Connection* const connection, context.connections().Postgres());
  ASSIGN_OR_RETURN(const report::SlotList list, setup::ListSlots(*connection));
  Table rows = {{"NAME", "DATABASE", "PLUGIN", "LAG", "RETAINED", "STATE"}};
  for (const report::Slot& slot : list.slots()) {
    rows.push_back({slot.name(), slot.database(),
                    slot.plugin().empty() ? "(physical)" : slot.plugin(),
                    HumanSize(slot.lag_bytes()), HumanSize(slot.retained_bytes()), StateOf(slot)});
  }
  context.Print(list,
                list.slots().empty() ? "The server has no replication slots.\n" : Align(rows));
  return absl::OkStatus();
}

setup::SlotChangeOptions ChangeOptions(const Context& context) {
  return {context.arguments().Has("--force"),
          [&](const std::string& consequence) { return context.Confirm(consequence); }};
}

void PrintChange(const Context& context, const report::SlotChange& change) {
  context.Print(
      change,
      absl::StrFormat("Replication slot %s was %s%s. Undelivered events lost: %s.\n",
                      Quoted(change.name()), change.action(),
                      change.confirmed_lsn().empty() ? "" : " to " + change.confirmed_lsn(),
                      change.has_events_lost() ? HumanCount(change.events_lost()) : "unknown"));
}

absl::Status Drop(Context& context) {
  ASSIGN_OR_RETURN(const report::SlotChange change,
                   setup::DropSlot(context.connections(), ChangeOptions(context)));
  PrintChange(context, change);
  return absl::OkStatus();
}

absl::Status Advance(Context& context) {
  const std::optional<Lsn> to = Lsn::Parse(context.arguments().Value("--to"));
  if (context.arguments().Has("--to") && !to) {
    return ConfigError("--to %s is not a WAL position", Quoted(context.arguments().Value("--to")))
        .Hint("Write it as PostgreSQL does, such as 16/B374D848.");
  }
  ASSIGN_OR_RETURN(const report::SlotChange change,
                   setup::AdvanceSlot(context.connections(), to, ChangeOptions(context)));
  PrintChange(context, change);
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> SlotCommands() {
  return {
      {"slot", "Manage the replication slot", {"walpost slot status"}},
      {"slot create",
       "Create the slot, with its publication and checkpoint",
       {"walpost slot create --slot orders"},
       {{"--existing", "send|skip", "What to do with rows that are already in the table"}},
       Create},
      {"slot status",
       "Show the slot's position and the WAL that it retains",
       {"walpost slot status --json"},
       {},
       Status},
      {"slot list", "List every replication slot of the server", {"walpost slot list"}, {}, List},
      {"slot drop",
       "Drop the slot, freeing its WAL, and retire the checkpoint",
       {"walpost run --until-caught-up && walpost slot drop"},
       {kForce},
       Drop},
      {"slot advance",
       "Move the slot forward without sending what it passes",
       {"walpost slot advance --to 16/B374D848 --force"},
       {{"--to", "LSN", "Where to; the end of the WAL if not given"}, kForce},
       Advance},
  };
}

}  // namespace walpost::cli
