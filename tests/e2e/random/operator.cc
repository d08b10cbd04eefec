#include "e2e/random/operator.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "e2e/random/violation.h"

namespace walpost::test::explore {
namespace {

using Clock = std::chrono::steady_clock;
using Flaw = Event::Flaw;

// How many hints of hints are followed in one go.
constexpr int kDeepest = 3;
// Settling fails only after both of these have passed with no event sent or given up.
constexpr Duration kLongestStandstill = 30s;
constexpr int kFruitlessRounds = 8;

bool Has(const Args& command, const std::string& word) {
  return std::ranges::find(command, word) != command.end();
}

bool SendsFromTable(const Args& command) {
  return command[0] == "recover" || command[0] == "init" || Has(command, "--repair");
}

// For a hint that leaves the id to the error above it.
std::string EventNamedIn(const std::string& error) {
  const std::string before = "cannot send event \"";
  const size_t found = error.rfind(before);
  if (found == std::string::npos) return "";
  const size_t start = found + before.size();
  return error.substr(start, error.find('"', start) - start);
}

}  // namespace

Outcome Operator::Run(const Args& command) {
  Prepare(command);
  Outcome outcome = stage_.Call(command);
  Judge(command, outcome);
  return outcome;
}

void Operator::Prepare(const Args& command) {
  const std::string& verb = command[0];
  if (verb == "recover" || verb == "init" || Has(command, "advance")) stage_.StopRelay();
  // These would wait for as long as the pause lasts.
  if (paused_ && (verb == "run" || verb == "recover")) Run({"resume"});
  if (Has(command, "--repair")) {
    consumer_.Read();
    for (Event* event : stage_.oracle.Unarrived()) event->may_be_late = true;
  }
}

void Operator::Judge(const Args& command, const Outcome& outcome) {
  const std::string& verb = command[0];
  Oracle& oracle = stage_.oracle;
  if (outcome.exit_code != 0) {
    complaint_ = outcome.err;
    if (verb == "run") stage_.NoteInterruption();
    if (!SendsFromTable(command)) return;
    for (Event& event : oracle.events()) event.may_repeat = true;
  } else if (Has(command, "--dry-run")) {
    return;
  } else if (verb == "run" || verb == "drain") {
    inspector_.CheckCaughtUp(verb);
  } else if (verb == "status") {
    inspector_.CheckHealthy();
  } else if (verb == "verify") {
    inspector_.CheckVerified();
  } else if (verb == "pause" || verb == "resume") {
    paused_ = verb == "pause";
  } else if (verb == "recover") {
    if (Has(command, "--force")) {
      // The operator has accepted that what the table lacks may be lost.
      for (Event* event : oracle.Where([](const Event& it) { return it.row != Event::Row::kKept; }))
        event->route = Route::kUnsure;
    } else {
      inspector_.RequireSent("recover calls a gap filled that is not", [](const Event& event) {
        return event.in_gap && event.row == Event::Row::kDeleted &&
               event.given_up == Event::GivenUp::kNo;
      });
    }
    for (Event& event : oracle.events()) event.in_gap = false;
  } else if (Has(command, "advance")) {
    // Even one that has arrived may lack its receipt, if a relay was killed.
    for (Event* event : oracle.Where([](const Event& it) { return !it.settled; })) {
      event->route = Route::kTableOnly;
      event->passed = event->may_be_late = true;
      event->in_gap = false;
    }
  }
}

bool Operator::RunAndFollow(const Args& command, int depth) {
  const Outcome outcome = Run(command);
  if (outcome.exit_code != 0 && depth < kDeepest) Follow(command, outcome, depth + 1);
  return outcome.exit_code == 0;
}

void Operator::Follow(const Args& failed, const Outcome& outcome, int depth) {
  const Advice advice = ReadAdvice(outcome.err);
  // A relay's diagnosis may be a moment old. Advice that never works ends as a standstill.
  for (const std::string& sql : advice.statements) stage_.Attempt(sql);
  if (advice.Mentions("outbox.created_zone")) {
    stage_.Note("outbox.created_zone is set");
    stage_.Set("outbox.created_zone", kLocalZone);
    stage_.StopRelay();
  }
  if (advice.Mentions("unset retention.older_than")) {
    stage_.Note("retention.older_than is unset");
    stage_.Unset("retention.older_than");
  }
  if (stage_.setup.shape == Setup::Shape::kPartitionedByMarker && outcome.exit_code == 2 &&
      (absl::StrContains(outcome.err, "sent_at") || advice.Mentions("outbox.columns.sent"))) {
    stage_.Note("outbox.columns.sent is unset");
    stage_.Unset("outbox.columns.sent");
  }
  if (advice.Mentions("max.message.bytes") && (stage_.setup.mends || advice.commands.empty()))
    return consumer_.RaiseSizeLimit();
  if (failed[0] == "recover" && advice.Mentions("--unproven") && !Has(failed, "--unproven")) {
    Args again = failed;
    again.emplace_back("--unproven");
    return Obey(again, depth);
  }
  if (failed[0] == "recover" && advice.Mentions("--force") && !Has(failed, "--force"))
    return Obey({"recover", "--force"}, depth);
  for (Args command : advice.commands) {
    if (command == Args{"skip"}) command.push_back(EventNamedIn(outcome.err));
    if (command != failed) Obey(command, depth);
  }
}

void Operator::Obey(Args command, int depth) {
  const std::string verb = command[0];
  if (Has(command, "--help")) return;
  if (verb == "skip" && !command.at(1).empty()) return DealWith(command[1]);
  if (verb == "decide" && command.size() == 3) {
    const std::string outbox = schema_.OutboxOf(command[1]);
    if (command[2] != (outbox.empty() ? "other" : "outbox")) return;
    if (!outbox.empty() && schema_.tables().size() > 1)
      command.insert(command.end(), {"--part-of", outbox});
    Run(command);
    return;
  }
  if (verb == "init" && !Has(command, "--existing"))
    command.insert(command.end(), {"--existing", "send"});
  // The other commands only show things, give events up wholesale, or are Settle's own.
  if (SendsFromTable(command) || verb == "replay" || verb == "resume" || verb == "status" ||
      verb == "verify")
    RunAndFollow(command, depth);
}

void Operator::DealWith(const std::string& id) {
  std::vector<Event*> events = Named(stage_.oracle, id);
  std::erase_if(events, [](const Event* event) { return event->flaw == Flaw::kNone; });
  if (events.empty()) throw Violation("a sound event is called undeliverable", id);
  for (Event* event : events) {
    if (event->arrived || event->given_up == Event::GivenUp::kSkipped) continue;
    if (event->flaw == Flaw::kTooLarge && stage_.setup.mends) return consumer_.RaiseSizeLimit();
    return GiveUp(*event, {"skip"}, id);
  }
}

void Operator::GiveUp(Event& event, Args command, const std::string& id) {
  if (!RunOn(event, std::move(command), id, {"--reason", "undeliverable"})) return;
  if (event.given_up == Event::GivenUp::kNo) event.given_up = Event::GivenUp::kSkipped;
  event.may_be_late = true;
}

bool Operator::RunOn(const Event& event, Args command, const std::string& id, const Args& flags) {
  const size_t place = command.size();
  command.push_back(id);
  command.insert(command.end(), flags.begin(), flags.end());
  if (Run(command).exit_code == 0) return true;
  command[place] = "public." + event.table + "/" + event.id;
  return command[place] != id && Run(command).exit_code == 0;
}

bool Operator::EmptyQuarantine() {
  const std::vector<Parked> parked = inspector_.Quarantine();
  if (parked.empty()) return true;
  complaint_ = Describe(*parked[0].event) + " stays in quarantine";
  for (const auto& [event, id, has_problem] : parked) {
    if (!has_problem) continue;
    if (event->flaw == Flaw::kNone) throw Violation("a sound event is called undeliverable", id);
    if (!stage_.setup.mends) {
      GiveUp(*event, {"quarantine", "drop"}, id);
    } else if (event->flaw == Flaw::kTooLarge) {
      consumer_.RaiseSizeLimit();
      RunOn(*event, {"quarantine", "retry"}, id, {});
    } else {
      event->topic = consumer_.CreateTopic("rescued");
      event->may_be_late = true;
      RunOn(*event, {"quarantine", "retry"}, id, {"--to-topic", event->topic});
    }
  }
  stage_.StartRelay();
  std::ignore = WaitFor(
      [&] {
        std::this_thread::sleep_for(300ms);
        return inspector_.Quarantine().size() < parked.size();
      },
      3s);
  return false;
}

bool Operator::Verify() {
  if (RunAndFollow({"verify"})) return true;
  // A repair leaves the rows that cannot be sent.
  const config::Node report = ReportOf(stage_.walpost.Call({"verify", "--json"}));
  for (const config::Node& finding : report["findings"].children) {
    if (finding["kind"].text == "repeated") continue;
    for (Event* event : Named(stage_.oracle, finding["id"].text)) {
      if (event->flaw == Flaw::kNone || event->arrived ||
          !finding["table"].text.starts_with("public." + event->table)) {
        continue;
      }
      if (event->flaw == Flaw::kTooLarge && stage_.setup.mends) {
        consumer_.RaiseSizeLimit();
      } else {
        GiveUp(*event, {"skip"}, finding["id"].text);
      }
    }
  }
  return false;
}

Args Operator::CatchUpCommand() {
  return stage_.RelayRuns() ? Args{"drain", "--timeout", "2s"} : Args{"run", "--until-caught-up"};
}

void Operator::Settle() {
  if (paused_) Run({"resume"});
  const auto owed = [&] { return stage_.oracle.Where(&Event::owed).size(); };
  size_t least = owed();
  Clock::time_point progressed = Clock::now();
  int rounds = 0;
  while (!(RunAndFollow(CatchUpCommand()) && EmptyQuarantine() && Verify())) {
    consumer_.Read();
    if (owed() < least) {
      least = owed();
      progressed = Clock::now();
      rounds = 0;
    } else if (++rounds >= kFruitlessRounds && Clock::now() - progressed > kLongestStandstill) {
      throw Violation("the hints lead nowhere", complaint_);
    } else if (rounds > 2) {
      std::this_thread::sleep_for(rounds * 500ms);
    }
  }
  inspector_.RequireArrived("lost", &Event::owed);
}

}  // namespace walpost::test::explore
