#pragma once

#include <array>
#include <string>

#include "support/kafka_cluster.h"
#include "support/postgres_server.h"
#include "support/walpost.h"

namespace walpost::test {

// Two relays that compete for one slot. The guarantee also names their database, their slot and
// their events' aggregate type. They reach both servers through proxies.
class RelayPair {
 public:
  RelayPair(std::string guarantee, PostgresServer& postgres, const TcpProxy& postgres_proxy,
            KafkaCluster& kafka);

  const std::string& guarantee() const { return guarantee_; }
  std::string url() const { return postgres_.Url(guarantee_); }
  std::string topic() const { return "outbox.event." + guarantee_; }
  std::string Logs() const { return walpost_.Logs(); }

  // Waits until the slot has passed everything committed so far, and notes who holds it. Throws if
  // that never happens, or if a relay has exited: no fault here is a reason to.
  void AwaitCaughtUp();

  // These act on the relay that held the slot then.
  Process& active() { return *relays_.at(active_); }
  void StopActive();
  void ReplaceActive() { Start(active_); }
  // Ends its walsender, and waits for the standby to stream.
  void EvictActive();

  int takeovers() const { return takeovers_; }
  // Stops both, and returns the larger of their peak resident sizes.
  int64_t Finish();

 private:
  std::string Role(int relay) const { return guarantee_ + std::to_string(relay); }
  void Start(int relay);

  std::string guarantee_;
  PostgresServer& postgres_;
  std::string postgres_address_;
  Walpost walpost_;
  std::array<Process*, 2> relays_{};
  int active_ = 0;
  int takeovers_ = -1;
};

}  // namespace walpost::test
