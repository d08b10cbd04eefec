#include "model/scenario.h"

#include <glog/logging.h>

#include <algorithm>
#include <iostream>

#include "base/status.h"

namespace walpost::model {
namespace {

constexpr absl::Duration kTimeToCatchUp = absl::Minutes(15);

enum class Weather : uint8_t {
  kGentle,    // Clean stops, pauses and delays: not even a duplicate is allowed.
  kStormy,    // Whatever ordinary life brings: nothing is lost, and nothing ends in exit 3.
  kSabotage,  // A storm, and one break in continuity: if it loses an event, it ends in exit 3.
};

relay::Options ChooseOptions(uint64_t seed) {
  Scheduler dice(~seed);
  relay::Options options{.exactly_once = dice.OneIn(3),
                         .buffer_bytes = size_t{1024} << dice.Below(8)};
  if (!options.exactly_once && dice.OneIn(2)) options.max_blocked_keys = 1 + dice.Below(6);
  options.store_writes_wal = !options.exactly_once && dice.OneIn(3);
  return options;
}

bool Polls(uint64_t seed) { return !ChooseOptions(seed).exactly_once && seed % 3 == 0; }

class Scenario {
 public:
  Scenario(uint64_t seed, Tally& tally, const Tampering& tampering, bool trace)
      : world_(ChooseOptions(seed), seed, Polls(seed)), tally_(tally), trace_(trace) {
    world_.tampering = tampering;
    if (trace) FLAGS_minloglevel = google::GLOG_INFO;
  }

  std::string Play();

 private:
  struct Fault {
    const char* name;
    Action strike;
  };

  void Note(const std::string& what);
  // Repeats an action at random intervals, until the calm or through it.
  void Keep(absl::Duration longest_wait, bool in_calm, void (Scenario::*action)());
  void Strike(const std::vector<Fault>& faults);
  std::vector<Fault> GentleFaults();
  std::vector<Fault> StormyFaults();
  std::vector<Fault> Sabotage();
  absl::Duration Spell() { return dice_.UpTo(absl::Seconds(dice_.OneIn(12) ? 90 : 3)); }
  Process& AnyRelay() { return *relays_[dice_.Below(relays_.size())]; }

  void Write();
  void Disturb() { Strike(faults_); }
  void Supervise();
  void Operate();
  void Mend(Event& event, bool parked);
  void CheckQuiet();
  void JudgeExit(const absl::Status& outcome);

  World world_;
  Scheduler& dice_ = world_.scheduler;
  Database& database_ = world_.database;
  Broker& broker_ = world_.broker;
  Tally& tally_;
  const bool trace_;

  const Weather weather_ = dice_.OneIn(5)                        ? Weather::kGentle
                           : dice_.OneIn(4) && !database_.polled ? Weather::kSabotage
                                                                 : Weather::kStormy;
  const uint64_t keys_ = 1 + dice_.Below(8);
  const uint64_t flaw_odds_ = dice_.OneIn(3) ? 0 : 10 + dice_.Below(60);
  std::vector<Fault> faults_;
  std::vector<Process*> relays_;
  bool calm_ = false;
  bool sabotaged_ = false;
  bool must_stop_ = false;
  bool stopped_ = false;  // With exit 3.
};

void Scenario::Note(const std::string& what) {
  ++tally_[what];
  if (!trace_) return;
  std::cerr << dice_.elapsed() << ": " << what << " (events " << world_.audit.events.size()
            << ", WAL " << database_.disk.wal_end << ", slot "
            << database_.disk.slot.value_or(Lsn{}) << ", parked " << database_.disk.parked.size()
            << ")\n";
}

void Scenario::Keep(absl::Duration longest_wait, bool in_calm, void (Scenario::*action)()) {
  dice_.After(dice_.UpTo(longest_wait), [=, this] {
    if (calm_ && !in_calm) return;
    (this->*action)();
    Keep(longest_wait, in_calm, action);
  });
}

void Scenario::Strike(const std::vector<Fault>& faults) {
  const Fault& fault = faults[dice_.Below(faults.size())];
  Note(fault.name);
  fault.strike();
}

std::vector<Scenario::Fault> Scenario::GentleFaults() {
  return {
      {"clean stop", [this] { AnyRelay().Stop(); }},
      {"pause or resume", [this] { world_.Pause(dice_.OneIn(3)); }},
      {"slow partition", [this] { broker_.StallPartitionOf("0", dice_.UpTo(absl::Seconds(1))); }},
      {"slot saved", [this] { database_.SaveSlot(); }},
  };
}

std::vector<Scenario::Fault> Scenario::StormyFaults() {
  return {
      {"kill", [this] { AnyRelay().Kill(); }},
      {"freeze", [this] { AnyRelay().Freeze(Spell()); }},
      {"freeze and lose the slot",
       [this] {
         AnyRelay().Freeze(dice_.UpTo(absl::Seconds(2)));
         database_.CutStream(false);
       }},
      {"Kafka outage", [this] { broker_.Stall(Spell()); }},
      {"partition outage", [this] { broker_.StallPartitionOf("1", Spell()); }},
      {"stream cut", [this] { database_.CutStream(dice_.OneIn(3)); }},
      {"slot moved back", [this] { database_.Crash(dice_.UpTo(absl::Seconds(1))); }},
      {"standby caught up", [this] { database_.TakeCopy(); }},
      {"failover", [this] { database_.Promote(dice_.OneIn(2)); }},
  };
}

std::vector<Scenario::Fault> Scenario::Sabotage() {
  Disk& disk = database_.disk;
  const auto replace_slot = [&](std::optional<Lsn> slot) {
    database_.CutStream(false);
    database_.rewritten = true;
    disk.slot = slot;
    database_.SaveSlot();
    database_.TakeCopy();
  };
  return {
      {"slot dropped",
       [=, this] {
         replace_slot(std::nullopt);
         must_stop_ = true;
       }},
      {"slot advanced", [=, &disk] { replace_slot(disk.wal_end); }},
      {"snapshot restored", [this] { database_.Restore(); }},
      {"table unpublished",
       [this, &disk] {
         disk.published = false;
         Write();
         disk.published = true;
         ++disk.membership;
         database_.TakeCopy();
         must_stop_ = true;
       }},
  };
}

void Scenario::Write() {
  std::vector<Database::Insert> inserts(dice_.OneIn(25) ? dice_.Below(80) : dice_.Below(4));
  for (Database::Insert& insert : inserts) {
    insert.key = dice_.OneIn(10) ? "-" : dice_.OneIn(20) ? "" : std::to_string(dice_.Below(keys_));
    // A refused batch takes the producer with it, and so brings duplicates.
    const uint64_t flaws = weather_ == Weather::kGentle ? 3 : 4;
    if (dice_.OneIn(flaw_odds_)) insert.flaw = static_cast<Flaw>(1 + dice_.Below(flaws));
  }
  database_.Commit(inserts);
}

void Scenario::JudgeExit(const absl::Status& outcome) {
  if (ContinuityError.Is(outcome)) {
    Note("exit 3");
    stopped_ = true;
    if (!sabotaged_ && !database_.lost_parked_events)
      world_.audit.Violate("false alarm: " + OneLine(outcome));
  } else if (!outcome.ok() && !Undeliverable.Is(outcome) &&
             (weather_ == Weather::kGentle || !Failure.Is(outcome))) {
    world_.audit.Violate("exit: " + OneLine(outcome));
  }
}

void Scenario::Supervise() {
  for (Process*& relay : relays_) {
    if (relay != nullptr && relay->running()) continue;
    if (relay != nullptr && relay->outcome()) JudgeExit(*relay->outcome());
    relay::Options options = world_.options;
    options.ends_by_itself = !calm_ && dice_.OneIn(6);
    // Turning quarantine off must not let later events past the parked ones.
    if (!calm_ && dice_.OneIn(8)) options.max_blocked_keys = 0;
    relay = &world_.Start(options);
  }
}

void Scenario::Mend(Event& event, bool parked) {
  if (database_.polled && !parked && dice_.OneIn(4)) {
    Note("row deleted");
    return world_.DeleteRow(event);
  }
  if (event.flaw == Flaw::kUnmappable || dice_.OneIn(3)) {
    Note(parked ? "dropped" : "skipped");
    return parked ? world_.Drop(event) : world_.Skip(event);
  }
  // Sometimes the operator tries again without having mended anything.
  if (dice_.OneIn(4)) return parked ? world_.Retry(event) : void();
  Note(parked ? "released" : "healed");
  event.flaw = Flaw::kNone;
  if (parked) world_.Retry(event);
}

void Scenario::Operate() {
  for (const Process* relay : relays_) {
    if (relay->progress().state == relay::State::kHalted)
      Mend(world_.audit.Find(relay->progress().halted_event), false);
  }
  std::vector<Event*> stuck;
  for (const auto& [position, parked] : database_.disk.parked) {
    if (!parked.problem.empty() && dice_.OneIn(2)) stuck.push_back(&world_.audit.Find(parked.id));
  }
  for (Event* event : stuck) Mend(*event, true);
}

void Scenario::CheckQuiet() {
  // A freeze or an outage from before the calm may still bring a takeover.
  for (int spell = 0; spell < 30; ++spell) {
    const Lsn before = database_.disk.wal_end;
    world_.RunUntil([&] { return stopped_; }, absl::Seconds(10));
    if (stopped_ || database_.disk.wal_end == before) return;
  }
  world_.audit.Violate("restless: a quiet database keeps writing WAL");
}

std::string Scenario::Play() {
  Note(world_.options.exactly_once           ? "exactly once"
       : world_.options.max_blocked_keys > 0 ? "with quarantine"
                                             : "at least once");
  Note(database_.polled                  ? "polled"
       : world_.options.store_writes_wal ? "stored in PostgreSQL"
                                         : "stored in Kafka");
  faults_ = GentleFaults();
  if (weather_ == Weather::kGentle) {
    world_.audit.forbids_duplicates = true;
  } else {
    std::ranges::move(StormyFaults(), std::back_inserter(faults_));
    // Leaving some out lets the rest pile up in ways that an even mix seldom reaches.
    std::erase_if(faults_,
                  [&](const Fault& fault) { return &fault != faults_.data() && dice_.OneIn(3); });
    dice_.usual_latency = absl::Microseconds(500 << dice_.Below(7));
    database_.sender_timeout = absl::Seconds(dice_.OneIn(3) ? 60 : 3);
    database_.error_odds = dice_.OneIn(2) ? 0 : 40;
    broker_.error_odds = dice_.OneIn(2) ? 0 : 30 + dice_.Below(300);
  }
  const absl::Duration storm = absl::Seconds(1) + dice_.UpTo(absl::Seconds(8));
  if (weather_ == Weather::kSabotage) {
    dice_.After(dice_.UpTo(storm), [this] {
      sabotaged_ = true;
      Strike(Sabotage());
    });
  } else if (dice_.OneIn(8)) {
    Note("slot adopted");
    broker_.control.checkpoint.reset();
    database_.disk.checkpoint.reset();
  }
  relays_.resize(1 + dice_.Below(database_.polled ? 3 : 2));
  Supervise();
  Keep(storm / 30, false, &Scenario::Write);
  Keep(storm / (1 + dice_.Below(12)), false, &Scenario::Disturb);
  Keep(absl::Milliseconds(400), true, &Scenario::Supervise);
  Keep(absl::Seconds(1), true, &Scenario::Operate);
  world_.RunUntil([&] { return stopped_; }, storm);

  Note("calm");
  calm_ = true;
  database_.error_odds = broker_.error_odds = 0;
  world_.Pause(false);
  // A relay without quarantine leaves alone what was parked but never reached a checkpoint.
  for (Process* relay : relays_) {
    if (relay->options().max_blocked_keys != world_.options.max_blocked_keys) relay->Stop();
  }
  const auto streaming = [](const Process* relay) {
    return relay->running() && relay->progress().state == relay::State::kStreaming;
  };
  const auto over = [&] {
    return stopped_ ||
           (!must_stop_ && world_.CaughtUp() && std::ranges::any_of(relays_, streaming));
  };
  if (!world_.RunUntil(over, kTimeToCatchUp)) {
    const bool at_rest = database_.disk.slot == database_.disk.wal_end;
    world_.audit.Violate(at_rest && database_.disk.parked.empty()
                             ? "unnoticed: a gap"
                             : "stuck: no progress in the calm");
  }
  if (world_.options.store_writes_wal && !database_.polled && !stopped_) CheckQuiet();
  for (const Event& event : world_.audit.events) {
    // A copy of the database may never have had the event, or its place in quarantine.
    if (!stopped_ && !database_.rewritten && !event.excused && !event.has_receipt)
      world_.audit.Violate("no receipt: event " + event.id);
  }
  tally_["events"] += world_.audit.events.size();
  tally_["duplicates"] += world_.audit.duplicates;
  return world_.audit.violation;
}

}  // namespace

std::string Simulate(uint64_t seed, Tally& tally, const Tampering& tampering, bool trace) {
  return Scenario(seed, tally, tampering, trace).Play();
}

}  // namespace walpost::model
