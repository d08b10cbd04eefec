#include "model/world.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/status.h"
#include "relay/continuity.h"

namespace walpost::model {
namespace {

constexpr absl::Duration kStepTime = absl::Microseconds(10);
constexpr int kMostHurriedSteps = 2000;
// More than the ledger holds for one event of the model.
constexpr size_t kOneEvent = 512;

Seams Tampered(Seams seams, const Tampering& tampering) {
  if (tampering) tampering(seams);
  return seams;
}

}  // namespace

Process::Process(World& world, const relay::Options& options)
    : world_(world),
      options_(options),
      host_{[this] { StepAt(absl::InfinitePast()); }},
      source_(world.database, host_),
      publisher_(world.broker, host_),
      quarantine_(world.database, host_),
      table_store_(world.database, host_, store_),
      table_(world.database, host_, options.max_blocked_keys > 0),
      seams_(Tampered(Wire(), world.tampering)),
      relay_(options, *seams_.source, *seams_.publisher, *seams_.store, *seams_.quarantine,
             world.scheduler),
      events_at_start_(world.audit.events.size()) {
  if (options.ends_by_itself && !world.database.polled) target_ = world.database.disk.wal_end;
  host_.wake();
  Watch();
}

Seams Process::Wire() {
  if (world_.database.polled)
    return {&poll_source_, &publisher_, &poll_source_.link(), &table_.quarantine()};
  if (options_.store_writes_wal) return {&source_, &publisher_, &table_store_, &quarantine_};
  return {&source_, &publisher_, &store_, &quarantine_};
}

const Event* Process::Unsent() const {
  const Disk& disk = world_.database.disk;
  for (const auto& [identity, event] : disk.unmarked) {
    const auto is_its = [&](const auto& row) { return row.second.id == event->id; };
    if (identity <= events_at_start_ && !event->excused &&
        std::ranges::none_of(disk.parked, is_its))
      return event;
  }
  return nullptr;
}

void Process::Stop() {
  stop_ = true;
  host_.wake();
}

void Process::Kill() {
  killed_ = true;
  publisher_.Close();
  table_store_.Close();
  table_.Close();
  quarantine_.Close();
  source_.Close(false);
}

void Process::Freeze(absl::Duration duration) {
  host_.frozen_until = world_.scheduler.Now() + duration;
}

void Process::StepAt(absl::Time time) {
  Scheduler& scheduler = world_.scheduler;
  time = std::max({time, scheduler.Now() + kStepTime, host_.frozen_until});
  if (time >= next_step_ || !running()) return;
  next_step_ = time;
  scheduler.After(time - scheduler.Now(), [this, time] {
    if (time == next_step_) Step();
  });
}

void Process::Step() {
  const absl::Time now = world_.scheduler.Now();
  next_step_ = absl::InfiniteFuture();
  if (!running() || now < host_.frozen_until) return host_.wake();
  if (stop_) relay_.Stop();
  if (caught_up_) relay_.StopAt(Lsn{});
  if (look_) {
    if (target_) relay_.StopAt(*target_);
    relay_.Observe(*std::exchange(look_, std::nullopt));
  }
  relay_.Step();

  Audit& audit = world_.audit;
  if (progress().buffered_bytes > options_.buffer_bytes + kOneEvent)
    audit.Violate("memory: the buffer overflowed");
  if (outcome()) {
    const Event* const missing = target_ ? world_.database.Missing({}, *target_) : nullptr;
    if (outcome()->ok() && !stop_ && missing != nullptr && !world_.database.rewritten)
      audit.Violate("loss: caught up without event " + missing->id);
    return;
  }
  const absl::Time next = std::min(
      relay_.deadline(), relay_.reading() ? source_.readable_at() : absl::InfiniteFuture());
  hurried_steps_ = next <= now ? hurried_steps_ + 1 : 0;
  if (hurried_steps_ > kMostHurriedSteps) audit.Violate("spin: the relay never sleeps");
  StepAt(next);
}

void Process::Watch() {
  if (!running()) return;
  Scheduler& scheduler = world_.scheduler;
  scheduler.After(scheduler.Latency(), [this, look = world_.database.Facts()] {
    if (world_.database.polled) {
      caught_up_ |= options_.ends_by_itself && Unsent() == nullptr;
    } else {
      look_ = look;
    }
    host_.wake();
    world_.scheduler.After(absl::Seconds(1), [this] { Watch(); });
  });
}

World::World(const relay::Options& defaults, uint64_t seed, bool polls)
    : options(defaults), scheduler(seed) {
  FLAGS_logtostderr = true;
  FLAGS_minloglevel = google::GLOG_FATAL;
  audit.forbids_duplicates = options.exactly_once;
  database.polled = polls;
  const Checkpoint first = relay::CheckpointAtSlot(*database.Facts());
  if (options.store_writes_wal) {
    database.disk.checkpoint = first;
  } else {
    broker.Write(first);
  }
  database.TakeCopy();
}

bool World::RunUntil(const std::function<bool()>& condition, absl::Duration limit) {
  const absl::Time end = scheduler.Now() + limit;
  while (audit.violation.empty()) {
    if (condition()) return true;
    if (!scheduler.Advance(end)) break;
  }
  return false;
}

void World::RunFor(absl::Duration duration) {
  RunUntil([] { return false; }, duration);
}

bool World::CaughtUp() const {
  const Disk& disk = database.disk;
  bool at_end = disk.slot == disk.wal_end;
  if (database.polled) {
    at_end =
        std::ranges::all_of(disk.unmarked, [](const auto& row) { return row.second->excused; });
  } else if (options.store_writes_wal) {
    // The slot need not pass the last checkpoint's own WAL, or a little of other tables'.
    at_end = disk.slot && std::ranges::none_of(audit.events, [&](const Event& event) {
               return !event.excused && !event.has_receipt && !database.rewritten;
             });
  }
  return at_end && disk.parked.empty() && std::ranges::none_of(audit.events, &Event::owed);
}

void World::Pause(bool paused) {
  broker.control.orders.pause = paused ? std::optional(PauseOrder()) : std::nullopt;
  broker.AnnounceOrders();
}

void World::Skip(Event& event) {
  event.excused = true;
  broker.control.orders.skips.emplace(event.id,
                                      relay::Orders::Skip{.given = absl::InfiniteFuture()});
  broker.AnnounceOrders();
}

void World::Retry(const Event& event) {
  for (auto& [position, parked] : database.disk.parked) {
    if (parked.id == event.id && parked.lacks == relay::ParkedEvent::Lacks::kNothing)
      parked.problem.clear();
  }
}

void World::DeleteRow(Event& event) {
  event.excused = true;
  database.disk.unmarked.erase(event.identity());
}

void World::Drop(Event& event) {
  DeleteRow(event);
  std::erase_if(database.disk.parked, [&](const auto& row) { return row.second.id == event.id; });
}

}  // namespace walpost::model
