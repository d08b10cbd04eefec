#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "e2e/random/oracle.h"
#include "e2e/random/plan.h"
#include "support/postgres_server.h"
#include "support/walpost.h"

namespace walpost::test::explore {

inline constexpr char kLocalZone[] = "America/Los_Angeles";

// What one play of a plan has to itself: a database, a slot, topics, a configured walpost and its
// relay. All are named after `name`, and go with this object.
class Stage {
 public:
  Stage(const Setup& drawn, PostgresServer& postgres, KafkaClient& cluster, std::string unique_name,
        std::ostream& log);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  // Runs a command, and logs it.
  Outcome Call(const Args& args);
  // Runs SQL and logs it. It is tried again if it loses a deadlock to walpost.
  void Execute(const std::string& sql);
  // The same, for SQL that walpost may have made needless or impossible. False if it failed.
  bool Attempt(const std::string& sql);
  void Note(const std::string& line) const;

  // Gives every later command this setting.
  void Set(const std::string& key, const std::string& value);
  void Unset(const std::string& key);

  void StartRelay();
  // These return once the slot is free, and do nothing if no relay runs.
  void StopRelay();
  void KillRelay();
  bool RelayRuns();
  // Records that a relay lost its work in hand.
  void NoteInterruption();
  std::string RelayLogs() const;

  const Setup setup;
  const std::string name;
  KafkaClient& kafka;
  const std::string url;
  SqlSession db;
  Oracle oracle;
  Walpost walpost;

  // Each of these holds until walpost next says that it is caught up.
  bool needs_recover = false;  // Continuity broke in a way that ends in exit 3.
  bool slot_in_doubt = false;  // The slot may be replaced, or not be readable to its end.
  bool interrupted = false;    // A Kafka transaction may be open, and hide what follows it.

 private:
  void Reap();

  PostgresServer& postgres_;
  std::ostream& log_;
  Process* relay_ = nullptr;
  std::vector<const Process*> relays_;
};

}  // namespace walpost::test::explore
