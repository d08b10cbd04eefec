#include <array>

#include "polling/table_worker.h"
#include "polling/unsent_watch.h"
#include "relay/poll_source.h"
#include "service/feed.h"

namespace walpost::service {
namespace {

class PollFeed final : public Feed {
 public:
  explicit PollFeed(const Parts& parts) : parts_(parts) {}

  relay::Source& source() override { return source_; }
  relay::ControlLink& store() override { return source_.link(); }
  relay::QuarantineStore& quarantine() override { return table_.quarantine(); }

  void Step(relay::Relay& relay) override {
    look_ = watch_.Take().value_or(look_);
    if (look_.caught_up) relay.StopAt(Lsn{});
    relay.Step();
    if (std::optional<relay::Orders> orders = source_.TakeOrders()) watch_.Obey(*std::move(orders));
    relay::Progress progress = relay.progress();
    progress.oldest_undelivered = look_.oldest;
    // Its positions are made up, and there is no receipt but the mark.
    progress.received = progress.confirmed = {};
    progress.rows_without_receipt = 0;
    parts_.monitor.Publish(progress);
  }
  void Wait(const relay::Relay& relay, std::span<const int, 2> other) override {
    std::array descriptors = {pollfd{other[0], POLLIN}, pollfd{other[1], POLLIN}};
    PollUntil(descriptors, relay.deadline());
  }

 private:
  const Parts parts_;
  polling::TableWorker table_{parts_.provider, parts_.mapper, parts_.wakeup, parts_.stop};
  relay::PollSource source_{table_, parts_.store};
  polling::UnsentWatch watch_{parts_.provider, parts_.mapper, parts_.until_caught_up,
                              parts_.wakeup};
  polling::UnsentWatch::Look look_;
};

}  // namespace

std::unique_ptr<Feed> MakePollFeed(const Feed::Parts& parts) {
  return std::make_unique<PollFeed>(parts);
}

}  // namespace walpost::service
