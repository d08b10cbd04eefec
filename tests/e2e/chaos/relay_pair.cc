#include "e2e/chaos/relay_pair.h"

#include <algorithm>
#include <stdexcept>

namespace walpost::test {
namespace {

constexpr Duration kRecoveryPatience = 3 * kPatience;

constexpr char kHolderPast[] =
    "SELECT usename FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid "
    "WHERE slot_name = $1 AND confirmed_flush_lsn >= $2";

}  // namespace

RelayPair::RelayPair(std::string mode, PostgresServer& postgres, const TcpProxy& postgres_proxy,
                     KafkaCluster& kafka)
    : mode_(std::move(mode)),
      postgres_(postgres),
      postgres_address_(postgres_proxy.address()),
      walpost_({"--postgres", postgres.CreateDatabase(mode_), "--kafka", kafka.client_address(),
                "--slot", mode_, "--set",
                (stores_in_postgres() ? "control.store=postgres" : "delivery.guarantee=" + mode_),
                "--set", "delivery.shutdown_timeout=3s"}) {
  kafka.CreateTopic(topic(), 6);
  walpost_.Must({"init", "--create-table"});
  for (const int relay : {0, 1}) {
    postgres.Sql("CREATE ROLE " + Role(relay) + " LOGIN REPLICATION IN ROLE pg_read_all_data");
    if (stores_in_postgres())
      postgres.Sql("GRANT ALL ON walpost_control, walpost_receipts TO " + Role(relay), mode_);
    Start(relay);
  }
}

void RelayPair::Start(int relay) {
  relays_.at(relay) = &walpost_.Start(
      {"run", "--postgres", "postgresql://" + Role(relay) + "@" + postgres_address_ + "/" + mode_});
}

void RelayPair::AwaitCaughtUp() {
  SqlSession db = postgres_.Connect();
  const std::string end = db.Value("SELECT pg_current_wal_flush_lsn()");
  SqlRows holder;
  const auto caught_up = [&] {
    for (Process* relay : relays_) {
      if (relay->Running()) continue;
      throw std::runtime_error(mode_ + ": a relay exited with " +
                               std::to_string(relay->Wait().exit_code));
    }
    // Without events, such a relay moves its slot a short way only when it is asked to.
    if (stores_in_postgres()) walpost_.Call({"drain", "--timeout", "1s"});
    holder = db.Sql(kHolderPast, {mode_, end});
    return !holder.empty();
  };
  if (!WaitFor(caught_up, kRecoveryPatience)) {
    throw std::runtime_error(mode_ + ": the slot did not reach " + end);
  }
  const int active = holder[0][0] == Role(0) ? 0 : 1;
  if (active != active_ || takeovers_ < 0) ++takeovers_;
  active_ = active;
}

void RelayPair::StopActive() {
  // 1 means that it could not drain in time, which another fault may cause.
  if (const int code = active().Terminate().exit_code; code > 1) {
    throw std::runtime_error(mode_ + ": SIGTERM ended a relay with " + std::to_string(code));
  }
}

void RelayPair::EvictActive() {
  SqlSession db = postgres_.Connect();
  db.Sql("SELECT pg_terminate_backend(pid) FROM pg_stat_replication WHERE usename = $1",
         {Role(active_)});
  const std::string end = db.Value("SELECT pg_current_wal_flush_lsn()");
  // Another fault may keep the standby from getting that far.
  std::ignore = WaitFor([&] { return !db.Sql(kHolderPast, {mode_, end}).empty(); }, 3s);
}

int64_t RelayPair::Finish() {
  int64_t peak = 0;
  for (const int relay : {1 - active_, active_}) {
    peak = std::max(peak, relays_.at(relay)->PeakRssBytes());
    if (relays_.at(relay)->Terminate().exit_code != 0) {
      throw std::runtime_error(mode_ + ": a relay did not stop cleanly");
    }
  }
  return peak;
}

}  // namespace walpost::test
