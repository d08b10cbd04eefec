#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "support/kafka_client.h"

namespace walpost::test::explore {

// Whether the slot carries an event. Where the test cannot be sure, it holds walpost to neither.
enum class Route { kSlot, kUnsure, kTableOnly };

// One committed event, and all that the scenario has done to it.
struct Event {
  enum class Flaw { kNone, kTooLarge, kIllegalTopic };
  // What the scenario did to its row. What walpost did is not recorded.
  enum class Row { kKept, kDeleted, kGoneWithTable };
  enum class GivenUp { kNo, kSkipped, kLeftByInit };

  int number = 0;  // In commit order, from 1. The payload holds it.
  std::string table;
  std::string relation;  // The table, or the descendant that holds the row.
  std::string id;
  std::string topic;
  std::string key;  // No two tables share one.
  std::string payload;
  Flaw flaw = Flaw::kNone;

  Route route = Route::kSlot;
  Row row = Row::kKept;
  GivenUp given_up = GivenUp::kNo;
  bool passed = false;       // By `slot advance --force`: only `verify` has to miss it.
  bool in_gap = false;       // The slot lost it, and `recover` has not run since.
  bool may_be_late = false;  // It may follow later events of its key.
  bool may_repeat = false;   // Even with exactly_once.

  bool arrived = false;  // In any form, a replay included.
  int copies = 0;        // Replays aside.
  bool settled = false;  // It arrived, and walpost then said that it was caught up.

  // The scenario itself took the row, and the slot may not have the event either. walpost may
  // still send it, but is not blamed if it never does.
  bool destroyed() const { return row != Row::kKept && route != Route::kSlot; }
  bool owed() const { return !arrived && given_up == GivenUp::kNo && !destroyed(); }
};

using EventFilter = std::function<bool(const Event&)>;

// Knows what was committed, and judges each record. It does no I/O, and shares no code with the
// product.
class Oracle {
 public:
  explicit Oracle(bool exactly_once) : exactly_once_(exactly_once) {}

  int next_number() const { return static_cast<int>(events_.size()) + 1; }
  Event& Commit(Event event) { return events_.emplace_back(std::move(event)); }
  std::deque<Event>& events() { return events_; }
  std::vector<Event*> Where(const EventFilter& filter);
  std::vector<Event*> Unarrived();

  // Takes each record once, and each partition's in offset order. Throws a Violation.
  void See(const KafkaRecord& record);

 private:
  Event& Identify(const KafkaRecord& record);

  bool exactly_once_;
  std::deque<Event> events_;
  // By topic and key, the events in the order of their first deliveries.
  std::map<std::pair<std::string, std::string>, std::vector<const Event*>> lanes_;
};

// Such as "#7 (a_1, id 3, key a0)".
std::string Describe(const Event& event);
std::string Describe(const std::vector<Event*>& events);

}  // namespace walpost::test::explore
