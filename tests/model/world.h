#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "model/broker.h"
#include "model/database.h"
#include "model/store.h"
#include "model/table.h"
#include "relay/poll_source.h"
#include "relay/relay.h"

namespace walpost::model {

// What a relay is wired to. A test may put its own in between.
struct Seams {
  relay::Source* source;
  relay::Publisher* publisher;
  relay::ControlLink* store;
  relay::QuarantineStore* quarantine;
  std::shared_ptr<void> owned;
};
using Tampering = std::function<void(Seams&)>;

class World;

// One run of `walpost run`. As there, the relay steps only on news and at its own deadline, so a
// wake-up that it forgets to ask for shows as a hang.
class Process {
 public:
  Process(World& world, const relay::Options& options);

  void Stop();
  void Kill();
  void Freeze(absl::Duration duration);

  const relay::Options& options() const { return options_; }
  bool running() const { return !killed_ && !outcome(); }
  const std::optional<absl::Status>& outcome() const { return relay_.outcome(); }
  const relay::Progress& progress() const { return relay_.progress(); }

 private:
  void StepAt(absl::Time time);
  void Step();
  void Watch();
  Seams Wire();
  // An event that was committed before the start, and that still waits in the table.
  const Event* Unsent() const;

  World& world_;
  const relay::Options options_;
  Host host_;
  Database::Source source_;
  Broker::Publisher publisher_;
  Broker::ControlLink store_{publisher_};
  Database::Quarantine quarantine_;
  Database::ControlLink table_store_;
  Database::Table table_;
  relay::PollSource poll_source_{table_, store_};
  const Seams seams_;
  relay::Relay relay_;

  absl::Time next_step_ = absl::InfiniteFuture();
  int hurried_steps_ = 0;
  std::optional<absl::StatusOr<relay::ServerFacts>> look_;
  std::optional<Lsn> target_;
  const uint64_t events_at_start_;
  bool caught_up_ = false;  // As a look at the table has shown.
  bool stop_ = false;
  bool killed_ = false;
};

// The real relay::Relay between the models, after `walpost init`.
class World {
 public:
  explicit World(const relay::Options& defaults = {}, uint64_t seed = 1, bool polls = false);

  Process& Start() { return Start(options); }
  Process& Start(const relay::Options& with) { return processes.emplace_back(*this, with); }
  // False if the condition does not come true in time, or a promise is broken.
  bool RunUntil(const std::function<bool()>& condition, absl::Duration limit = absl::Seconds(10));
  void RunFor(absl::Duration duration);

  // Kafka has all that it is owed, quarantine is empty, and the slot keeps no WAL.
  bool CaughtUp() const;

  // What operators do.
  void Pause(bool paused);
  void Skip(Event& event);
  void Retry(const Event& event);
  void Drop(Event& event);
  void DeleteRow(Event& event);

  const relay::Options options;
  Tampering tampering;
  Scheduler scheduler;
  Audit audit;
  Database database{scheduler, audit};
  Broker broker{scheduler, audit, options.exactly_once};
  std::deque<Process> processes;
};

}  // namespace walpost::model
