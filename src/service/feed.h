#pragma once

#include <span>

#include "health/monitor.h"
#include "relay/relay.h"

namespace walpost::service {

// A source, and the side work that goes with it.
class Feed {
 public:
  // All must outlive the feed.
  struct Parts {
    const ConfigProvider& provider;
    outbox::Mapper& mapper;
    relay::ControlLink& store;
    health::Monitor& monitor;
    const Wakeup& wakeup;
    const StopFlag& stop;
    bool until_caught_up;
  };

  virtual ~Feed() = default;

  // What the relay is to be made with.
  virtual relay::Source& source() = 0;
  virtual relay::ControlLink& store() = 0;
  virtual relay::QuarantineStore& quarantine() = 0;

  // Steps the relay, with the side work's news, and tells the monitor.
  virtual void Step(relay::Relay& relay) = 0;
  // Sleeps until the source has news that the relay would read, `other` is readable, or the relay's
  // deadline.
  virtual void Wait(const relay::Relay& relay, std::span<const int, 2> other) = 0;
  // What stands in the way of saying that a run has caught up.
  virtual absl::Status shortfall() const { return absl::OkStatus(); }
};

std::unique_ptr<Feed> MakeWalFeed(const Feed::Parts& parts);
std::unique_ptr<Feed> MakePollFeed(const Feed::Parts& parts);

}  // namespace walpost::service
