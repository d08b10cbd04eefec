#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "command/connections.h"
#include "health/roll_call.h"
#include "kafka/admin.h"

// The facts behind status and doctor. A server that does not answer leaves its part empty.
namespace walpost::health {

// For the Connections that gather these, which then ends within 10 s whatever the servers do.
inline constexpr absl::Duration kStatusTimeout = absl::Seconds(4);

struct LargestEvent {
  std::string id;
  size_t bytes = 0;
};
using TopicUse = std::map<std::string, LargestEvent>;

// The first of the events that wait in the slot.
struct Backlog {
  uint64_t events = 0;
  absl::Time oldest;
  absl::Status incomplete;  // Why there may be more.
  absl::Status fault;       // Of the first that cannot be mapped to a record.
  std::string faulty_id;
  TopicUse topics;
};

struct TopicFacts {
  std::string name;
  LargestEvent largest;
  absl::StatusOr<kafka::TopicInfo> info;
  // These are empty where the ACLs or the client library do not let us ask.
  bool settings_known = false;
  std::optional<int> min_in_sync;
  std::optional<size_t> max_bytes;
  std::string cleanup_policy;
  std::optional<bool> writable;
};
// Adds the first few dozen of these topics.
void DescribeTopics(kafka::Admin& admin, const TopicUse& use, std::vector<TopicFacts>& topics);

// The oldest open or prepared transaction that has written anything, in any database.
struct OldestWriter {
  int pid = 0;                        // Zero for a prepared one.
  std::string name;                   // Its application, or its prepared name.
  std::optional<absl::Duration> age;  // Hidden from other roles.
  bool pins_slot = false;
};

struct StatusFacts {
  absl::StatusOr<relay::ServerFacts> server;
  absl::StatusOr<relay::ControlState> control;
  absl::Time now;  // On the server's clock, as commit times are.
  std::vector<RelayAnswer> relays;
  std::optional<OldestWriter> writer;
  bool awaits_standby = false;  // The stream waits for synchronized_standby_slots.
  // These two cost more, and are left to AddBacklog.
  std::optional<Backlog> backlog;
  std::vector<TopicFacts> topics;

  // The relay that holds the slot or is trying to, if one shows itself.
  const RelayAnswer* active() const;
  // Needs `server`.
  StreamFacts stream() const { return {*server, control.value_or(relay::ControlState())}; }
};

absl::StatusOr<std::vector<RelayAnswer>> AskRelays(Connections& connections);
// Asks the two servers side by side. If no relay has the default name, but one has the name that
// init would give it, the connections take on that name.
StatusFacts GatherStatusFacts(Connections& connections);
// Fills in the backlog, and the topics that it goes to.
void AddBacklog(Connections& connections, StatusFacts& observed);

}  // namespace walpost::health
