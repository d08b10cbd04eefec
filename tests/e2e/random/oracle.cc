#include "e2e/random/oracle.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "e2e/random/violation.h"

namespace walpost::test::explore {

std::vector<Event*> Oracle::Where(const EventFilter& filter) {
  std::vector<Event*> found;
  for (Event& event : events_) {
    if (filter(event)) found.push_back(&event);
  }
  return found;
}

std::vector<Event*> Oracle::Unarrived() {
  return Where([](const Event& event) { return !event.arrived; });
}

Event& Oracle::Identify(const KafkaRecord& record) {
  const auto event = std::ranges::find(events_, record.value.value_or(""), &Event::payload);
  if (event == events_.end()) {
    throw Violation("invented", "no committed event has the payload " +
                                    record.value.value_or("(null)").substr(0, 60));
  }
  if (record.topic != event->topic || record.key != event->key ||
      record.Header("id") != event->id) {
    throw Violation(
        "altered",
        absl::StrFormat("%s came to %s with key %s and id %s", Describe(*event), record.topic,
                        record.key.value_or("(null)"), record.Header("id").value_or("(none)")));
  }
  return *event;
}

void Oracle::See(const KafkaRecord& record) {
  Event& event = Identify(record);
  event.arrived = true;
  if (record.Header("walpost.replay")) return;

  if (++event.copies > 1) {
    // On a compacted topic, this would roll the key back.
    if (event.settled)
      throw Violation("resent", Describe(event) + " came again after walpost had caught up");
    if (exactly_once_ && !event.may_repeat)
      throw Violation("repeated", Describe(event) + " came twice with exactly_once");
    return;
  }
  std::vector<const Event*>& lane = lanes_[{event.topic, event.key}];
  for (const Event* before : lane) {
    // Column order cannot place a row against an event that has none.
    const bool comparable = event.route == Route::kSlot || before->row == Event::Row::kKept;
    if (before->number > event.number && comparable && !event.may_be_late)
      throw Violation("reordered", Describe(event) + " came after " + Describe(*before));
  }
  lane.push_back(&event);
}

std::string Describe(const Event& event) {
  return absl::StrFormat("#%d (%s, id %s, key %s)", event.number, event.relation, event.id,
                         event.key);
}

std::string Describe(const std::vector<Event*>& events) {
  return Describe(*events.at(0)) +
         (events.size() > 1 ? absl::StrFormat(" and %d more", events.size() - 1) : "");
}

}  // namespace walpost::test::explore
