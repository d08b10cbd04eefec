#pragma once

#include <array>
#include <string>

#include "support/kafka_cluster.h"
#include "support/postgres_server.h"
#include "support/walpost.h"

namespace walpost::test {

// Two relays that compete for one slot. The mode is a guarantee, or postgres_store. It also names
// their database, their slot and their events' aggregate type. They reach both servers through
// proxies.
class RelayPair {
 public:
  RelayPair(std::string mode, PostgresServer& postgres, const TcpProxy& postgres_proxy,
            KafkaCluster& kafka);

  const std::string& mode() const { return mode_; }
  std::string url() const { return postgres_.Url(mode_); }
  std::string topic() const { return "outbox.event." + mode_; }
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
  bool stores_in_postgres() const { return mode_ == "postgres_store"; }
  std::string Role(int relay) const { return mode_ + std::to_string(relay); }
  void Start(int relay);

  std::string mode_;
  PostgresServer& postgres_;
  std::string postgres_address_;
  Walpost walpost_;
  std::array<Process*, 2> relays_{};
  int active_ = 0;
  int takeovers_ = -1;
};

}  // namespace walpost::test
