#include "service/run_poller.h"

#include <glog/logging.h>

#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "base/worker.h"
#include "config/duration.h"
#include "health/monitor.h"
#include "service/poller.h"
#include "service/wiring.h"

namespace walpost::service {
namespace {

constexpr absl::Duration kTurn = absl::Milliseconds(100);
constexpr absl::Duration kLookInterval = absl::Milliseconds(500);

struct Sight {
  std::optional<absl::Time> oldest;
  bool caught_up = false;
};

absl::Status FollowOrders(const ConfigProvider& provider, Poller& poller, const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider());
  ASSIGN_OR_RETURN(const auto store, RealWiring().store(config, stop, absl::Seconds(10)));
  do {
    ASSIGN_OR_RETURN(relay::ControlState control, store->Read());
    poller.Obey(std::move(control.orders));
  } while (stop.Sleep(kLookInterval));
  return Outage("interrupted");
}

// Looks at the whole table, since other pollers' rows count too.
class BacklogWatch {
 public:
  BacklogWatch(const ConfigProvider& provider, const outbox::Mapper& mapper, const Poller& poller,
               bool until_caught_up, const Wakeup& wakeup)
      : provider_(provider),
        mapper_(mapper),
        poller_(poller),
        until_caught_up_(until_caught_up),
        sights_(wakeup),
        worker_([this](const StopFlag& stop) {
          // The poller meets the same failures, and reports them.
          do Watch(stop).IgnoreError();
          while (stop.Sleep(kLookInterval));
        }) {}

  std::optional<Sight> Take() { return sights_.Take(); }

 private:
  absl::Status Watch(const StopFlag& stop) {
    ASSIGN_OR_RETURN(const Config config, provider_());
    ASSIGN_OR_RETURN(auto connection, postgres::Connection::Open(config.postgres(), stop));
    ASSIGN_OR_RETURN(const auto tables,
                     postgres::MarkedTable::FindAll(connection, config, mapper_));
    ASSIGN_OR_RETURN(const uint64_t border, postgres::NextTransaction(connection));
    const std::string wanted = until_caught_up_ ? postgres::WrittenBefore(border) : "true";
    do {
      ASSIGN_OR_RETURN(
          const postgres::UnsentRows backlog,
          FindUnsent(connection, tables, poller_.orders().value_or(relay::Orders()), wanted));
      Sight sight{.caught_up = until_caught_up_ && !backlog.any};
      if (backlog.age) sight.oldest = absl::Now() - *backlog.age;
      sights_.Put(sight);
    } while (stop.Sleep(until_caught_up_ ? kTurn : kLookInterval));
    return absl::OkStatus();
  }

  const ConfigProvider& provider_;
  const outbox::Mapper& mapper_;
  const Poller& poller_;
  const bool until_caught_up_;
  Mailbox<Sight> sights_;
  Worker worker_;
};

}  // namespace

absl::Status RunPoller(const ConfigProvider& provider, const RunOptions& options,
                       const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider());
  ASSIGN_OR_RETURN(const std::unique_ptr<outbox::Mapper> mapper, MakeMapper(config));
  LOG(INFO) << "starting poller " << Quoted(config.name()) << ", walpost " << Version();
  ASSIGN_OR_RETURN(const std::unique_ptr<health::Monitor> monitor,
                   health::Monitor::Start(provider, *mapper));

  const Wakeup wakeup;
  Mailbox<absl::Status> ended(wakeup);
  StopFlag finish;
  Poller poller(provider, *mapper);
  const Worker orders([&](const StopFlag& done) {
    do poller.Obey(FollowOrders(provider, poller, done));
    while (done.Sleep(kLookInterval));
  });
  BacklogWatch watch(provider, *mapper, poller, options.until_caught_up, wakeup);
  const Worker polling([&](const StopFlag& abandon) { ended.Put(poller.Run(finish, abandon)); });
  const absl::Cleanup unblock = [&] { finish.Raise(); };

  const absl::Duration patience = config::ToDuration(config.delivery().shutdown_timeout());
  Sight sight;
  for (absl::Time deadline = absl::InfiniteFuture(); MonotonicNow() < deadline;) {
    wakeup.Clear();
    sight = watch.Take().value_or(sight);
    relay::Progress progress = poller.progress();
    progress.oldest_undelivered = sight.oldest;
    monitor->Publish(progress);
    if (const std::optional<absl::Status> outcome = ended.Take()) {
      RETURN_IF_ERROR(*outcome);
      LOG(INFO) << "stopped; events delivered: " << HumanCount(poller.progress().delivered);
      if (!options.until_caught_up || sight.caught_up) return absl::OkStatus();
      return Failure("interrupted before catching up");
    }
    if (options.until_caught_up && !sight.caught_up && progress.state == relay::State::kHalted)
      return progress.problem;
    if ((stop.raised() || sight.caught_up) && !finish.raised()) {
      finish.Raise();
      deadline = MonotonicNow() + patience;
    }
    std::array descriptors = {pollfd{wakeup.fd(), POLLIN},
                              pollfd{stop.raised() ? -1 : stop.fd(), POLLIN}};
    PollUntil(descriptors, MonotonicNow() + kTurn);
  }
  return Failure("the last batch was not delivered and marked within %s", HumanDuration(patience))
      .Detail("Its rows are still unsent, and the next poller sends them.");
}

}  // namespace walpost::service
