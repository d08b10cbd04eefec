#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "outbox/record.h"
#include "relay/position.h"

namespace walpost::relay {

// An event in quarantine: a record that owns its bytes, and why it waits.
struct ParkedEvent {
  // What could not be made of the row. Such a record is not sent as it is.
  enum class Lacks : uint8_t { kNothing, kTopic, kContent };

  static ParkedEvent Copy(const outbox::Record& record);
  outbox::Record View() const;

  Position position;
  std::string lane;     // Events of one lane leave in order.
  std::string problem;  // Empty if it only waits for its turn.
  Lacks lacks = Lacks::kNothing;

  std::string id;
  std::string topic;
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::vector<std::pair<std::string, std::optional<std::string>>> headers;
  std::optional<int32_t> partition;
  int64_t timestamp_ms = 0;

  std::string table;
  outbox::Receipt receipt;
  std::string polled_row;   // Its row's name, if that is to be marked when the event leaves.
  bool redirected = false;  // An operator has changed its topic.
};

// The parked events of one topic and key.
struct Lane {
  Position first;
  Position last;
  bool stuck = false;  // The first has a problem, so all wait for an operator.
};

// Changes to make together and durably, after which the store says how it stands.
struct QuarantineRequest {
  std::vector<ParkedEvent> park;  // One that is there already is left as it is.
  std::vector<Position> delivered;
  std::vector<std::pair<Position, std::string>> problems;
  // If set, asks for events up to here that have no problem, nor any before them in their lane.
  std::optional<Position> release_through;
};

struct QuarantineReply {
  // Rises with each parking, and is lost or kept together with it.
  Lsn mark;
  uint64_t events = 0;
  std::map<std::string, Lane> lanes;
  // In commit order, and at most about one batch. Each lane's begin with its first.
  std::vector<ParkedEvent> released;
};

// How much moves into or out of the store at once.
inline constexpr size_t kQuarantineBatchEvents = 1000;
inline constexpr size_t kQuarantineBatchBytes = size_t{4} << 20;

// Where parked events are kept. No call blocks. After an error the caller closes it, and may use it
// again; nothing from before a Close is reported after it.
class QuarantineStore {
 public:
  virtual ~QuarantineStore() = default;

  // One at a time.
  virtual void Submit(QuarantineRequest request) = 0;
  // Empty until the request has been carried out.
  virtual absl::StatusOr<std::optional<QuarantineReply>> Poll() = 0;
  virtual void Close() = 0;
};

}  // namespace walpost::relay
