#include "e2e/random/inspector.h"

#include "e2e/random/violation.h"

namespace walpost::test::explore {
namespace {

// How long a relay has to notice hidden rows. It promises seconds, and the machine may be busy.
constexpr Duration kNoticeTime = 20s;

bool IsDue(const Event& event) { return event.owed() && !event.passed; }

}  // namespace

config::Node ReportOf(const Outcome& outcome) {
  return config::ParseJson(outcome.out, "report").value_or(config::Node());
}

std::vector<Event*> Named(Oracle& oracle, const std::string& id) {
  return oracle.Where([&](const Event& event) {
    return id == event.id || id == "public." + event.table + "/" + event.id;
  });
}

// What Kafka has acknowledged can be read at once, except in or behind a transaction. One that a
// dead relay left open ends only when it times out.
Duration Inspector::Grace() const {
  if (!stage_.setup.exactly_once) return 0s;
  return stage_.interrupted ? 40s : 5s;
}

std::map<int, bool> Inspector::Rows() {
  std::map<int, bool> rows;
  const std::string marked = stage_.setup.marker ? "sent_at IS NOT NULL" : "false";
  for (const std::string& table : schema_.tables()) {
    for (const auto& row : stage_.db.Sql("SELECT payload ->> 'n', " + marked + " FROM " + table))
      rows[std::stoi(row[0])] = row[1] == "t";
  }
  return rows;
}

std::vector<Parked> Inspector::Quarantine() {
  std::vector<Parked> parked;
  if (!stage_.setup.quarantine) return parked;
  const config::Node list =
      ReportOf(stage_.walpost.Call({"quarantine", "list", "--all", "--json"}));
  for (const config::Node& entry : list["events"].children) {
    std::vector<Event*> events = Named(stage_.oracle, entry["id"].text);
    std::erase_if(events, [&](const Event* event) { return event->key != entry["key"].text; });
    if (events.empty()) throw Violation("invented", "the quarantine holds " + entry["id"].text);
    parked.push_back({events[0], entry["id"].text, entry["problem"].kind != config::Node::kNull});
  }
  return parked;
}

std::vector<Event*> Inspector::Unsent(const EventFilter& filter) {
  const auto lacking = [&](const Event& event) { return !event.arrived && filter(event); };
  if (!stage_.oracle.Where(lacking).empty()) consumer_.Read();
  if (stage_.oracle.Where(lacking).empty()) return {};
  // In this order, since an event may be on its way from the quarantine to Kafka.
  const std::vector<Parked> parked = Quarantine();
  if (stage_.setup.quarantine) consumer_.Read();
  std::vector<Event*> unsent = stage_.oracle.Where(lacking);
  for (const Parked& entry : parked) std::erase(unsent, entry.event);
  return unsent;
}

void Inspector::RequireSent(const std::string& kind, const EventFilter& filter) {
  std::vector<Event*> unsent;
  if (!WaitFor([&] { return (unsent = Unsent(filter)).empty(); }, Grace()))
    throw Violation(kind, "Kafka lacks " + Describe(unsent));
}

void Inspector::RequireArrived(const std::string& kind, const EventFilter& filter) {
  std::vector<Event*> lacking;
  const auto arrived = [&] {
    consumer_.Read();
    lacking = stage_.oracle.Where([&](const Event& it) { return !it.arrived && filter(it); });
    return lacking.empty();
  };
  if (!WaitFor(arrived, Grace())) throw Violation(kind, "Kafka lacks " + Describe(lacking));
}

void Inspector::CheckRows() {
  const std::map<int, bool> rows = Rows();
  const auto guarded = [](const Event& event) {
    return !event.arrived && event.row == Event::Row::kKept &&
           event.given_up != Event::GivenUp::kLeftByInit;
  };
  const EventFilter removed = [&](const Event& event) {
    return guarded(event) && !rows.contains(event.number);
  };
  const EventFilter marked = [&](const Event& event) {
    return guarded(event) && rows.contains(event.number) && rows.at(event.number);
  };
  if (!stage_.oracle.Where(removed).empty()) RequireArrived("an unsent row was removed", removed);
  if (!stage_.oracle.Where(marked).empty()) RequireArrived("an unsent row was marked", marked);
}

void Inspector::CheckCaughtUp(const std::string& command) {
  stage_.interrupted &= command == "drain";  // Only a new relay is sure to end a transaction.
  RequireSent(command + " exits 0 too soon", IsDue);
  stage_.needs_recover = stage_.slot_in_doubt = false;

  // An event that is leaving the quarantine may still be sent twice.
  consumer_.Read();
  std::vector<Event*> done =
      stage_.oracle.Where([](const Event& it) { return it.copies > 0 && !it.passed; });
  for (const Parked& entry : Quarantine()) std::erase(done, entry.event);
  if (stage_.setup.quarantine) consumer_.Read();
  for (Event* event : done) event->settled = true;
}

void Inspector::CheckHealthy() {
  std::vector<Event*> unsent;
  const auto truthful = [&] {
    if ((unsent = Unsent(IsDue)).empty()) return true;
    std::this_thread::sleep_for(500ms);
    return stage_.walpost.Call({"status"}).exit_code != 0;
  };
  if (!WaitFor(truthful, kNoticeTime + Grace()))
    throw Violation("status exits 0 while events are stuck", "Kafka lacks " + Describe(unsent));
}

void Inspector::CheckVerified() {
  RequireSent("verify exits 0 while events are missing",
              [](const Event& event) { return event.owed() && event.route == Route::kTableOnly; });
}

}  // namespace walpost::test::explore
