#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/document.h"
#include "e2e/random/consumer.h"
#include "e2e/random/schema.h"

namespace walpost::test::explore {

// The report of a command that was given --json, or a null node if it printed none.
config::Node ReportOf(const Outcome& outcome);

struct Parked {
  Event* event = nullptr;
  std::string id;  // As walpost writes it.
  bool has_problem = false;
};

// Holds the tables, and what walpost claims, against the oracle. Each check throws a Violation.
class Inspector {
 public:
  Inspector(Stage& stage, Schema& schema, Consumer& consumer)
      : stage_(stage), schema_(schema), consumer_(consumer) {}

  // Holds at any moment: walpost has removed or marked only the rows of events that arrived.
  void CheckRows();
  // After exit 0 from `drain` or `run --until-caught-up`.
  void CheckCaughtUp(const std::string& command);
  // After exit 0 from `status`: events flow, or it soon says otherwise.
  void CheckHealthy();
  // After exit 0 from `verify`.
  void CheckVerified();
  // The events that pass the filter have arrived, or are parked.
  void RequireSent(const std::string& kind, const EventFilter& filter);
  // The same, and parking does not count.
  void RequireArrived(const std::string& kind, const EventFilter& filter);

  std::vector<Parked> Quarantine();
  // Every row, and whether it is marked, by its event's number.
  std::map<int, bool> Rows();

 private:
  // Those that pass the filter, and neither have arrived nor are parked.
  std::vector<Event*> Unsent(const EventFilter& filter);
  Duration Grace() const;

  Stage& stage_;
  Schema& schema_;
  Consumer& consumer_;
};

// The events that an id of walpost's, ID or TABLE/ID, may mean.
std::vector<Event*> Named(Oracle& oracle, const std::string& id);

}  // namespace walpost::test::explore
