#include "e2e/random/stage.h"

#include <algorithm>
#include <ostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "e2e/fixture.h"
#include "e2e/random/violation.h"

namespace walpost::test::explore {
namespace {

constexpr int kHighestExitCode = 4;
constexpr int kSigterm = 128 + 15;

}  // namespace

Stage::Stage(const Setup& drawn, PostgresServer& postgres, KafkaClient& cluster,
             std::string unique_name, std::ostream& log)
    : setup(drawn),
      name(std::move(unique_name)),
      kafka(cluster),
      url(postgres.CreateDatabase(name)),
      db(url),
      oracle(setup.exactly_once),
      walpost({"--postgres", url, "--kafka", kafka.address(), "--slot", name, "--yes"}),
      postgres_(postgres),
      log_(log) {
  // With a file in place, init recognises no layout, so the set-up is all that counts.
  walpost.folder().Write("walpost.yaml", "name: " + name + "\n");
  Set("kafka.checkpoint_topic", name + "_checkpoints");
  Set("outbox.topic", name + "_{aggregatetype}");
  Set("outbox.columns.created", "created_at");
  if (setup.poll) Set("source", "poll");
  if (setup.exactly_once) {
    Set("delivery.guarantee", "exactly_once");
    // A killed relay's transaction would else hide the records behind it for a minute.
    Set("kafka.properties.transaction.timeout.ms", "10000");
    Set("kafka.properties.socket.timeout.ms", "10000");
  }
  if (setup.postgres_store) Set("control.store", "postgres");
  if (setup.quarantine) Set("delivery.on_undeliverable", "quarantine");
  if (setup.marker) Set("outbox.columns.sent", "sent_at");
  if (setup.retention) {
    Set("retention.older_than", "1s");
    Set("retention.interval", "1s");
  }
  if (setup.local_time) {
    db.Sql(absl::StrCat("ALTER DATABASE ", name, " SET timezone = '", kLocalZone,
                        "'; SET timezone = '", kLocalZone, "'"));
  }
}

Stage::~Stage() {
  try {
    if (relay_ != nullptr) relay_->Kill();
    DropDatabase(postgres_, name);
    Args topics = kafka.Topics();
    std::erase_if(topics, [&](const std::string& topic) { return !topic.starts_with(name + "_"); });
    kafka.DeleteTopics(topics);
  } catch (const std::runtime_error& error) {
    ADD_FAILURE() << "could not clear up: " << error.what();
  }
}

void Stage::Note(const std::string& line) const { log_ << "    " << line << "\n"; }

Outcome Stage::Call(const Args& args) {
  const std::string command = "walpost " + absl::StrJoin(args, " ");
  Process& process = walpost.Start(args);
  if (!WaitFor([&] { return !process.Running(); }, 2 * kPatience)) {
    process.Kill();
    throw Violation(args[0] + " hangs", command + "\n" + process.err());
  }
  Outcome outcome = process.Wait();
  Note(absl::StrCat("$ ", command, " -> ", outcome.exit_code));
  if (outcome.exit_code > kHighestExitCode) throw Violation(args[0] + " crashed", outcome.err);
  if (const size_t error = outcome.err.rfind("error: "); error != std::string::npos) {
    for (const auto line : absl::StrSplit(outcome.err.substr(error), '\n', absl::SkipEmpty()))
      Note(absl::StrCat("    ", line));
  }
  return outcome;
}

void Stage::Execute(const std::string& sql) {
  Note(sql);
  for (int attempts = 3;;) {
    try {
      db.Sql(sql);
      return;
    } catch (const std::runtime_error& error) {
      if (--attempts == 0 || !absl::StrContains(error.what(), "deadlock detected")) throw;
    }
  }
}

bool Stage::Attempt(const std::string& sql) {
  try {
    Execute(sql);
    return true;
  } catch (const std::runtime_error& error) {
    Note(error.what());
    return false;
  }
}

void Stage::Set(const std::string& key, const std::string& value) {
  Unset(key);
  walpost.flags.insert(walpost.flags.end(), {"--set", key + "=" + value});
}

void Stage::Unset(const std::string& key) {
  const auto setting = std::ranges::find_if(
      walpost.flags, [&](const std::string& flag) { return flag.starts_with(key + "="); });
  if (setting != walpost.flags.end()) walpost.flags.erase(setting - 1, setting + 1);
}

void Stage::StartRelay() {
  if (RelayRuns()) return;
  Note("$ walpost run &");
  relay_ = &walpost.Start();
  relays_.push_back(relay_);
  // A relay that may not start is for later steps to deal with.
  std::ignore = WaitFor(
      [&] {
        return !relay_->Running() ||
               (setup.poll ? !relay_->err().empty()
                           : db.Holds("SELECT active FROM pg_replication_slots "
                                      "WHERE slot_name = $1",
                                      {name}));
      },
      3s);
}

void Stage::StopRelay() {
  if (!RelayRuns()) return;
  relay_->Terminate();
  Reap();
}

void Stage::KillRelay() {
  if (!RelayRuns()) return;
  Note("the relay is killed");
  std::exchange(relay_, nullptr)->Kill();
  NoteInterruption();
  Reap();
}

bool Stage::RelayRuns() {
  if (relay_ != nullptr && !relay_->Running()) Reap();
  return relay_ != nullptr;
}

void Stage::NoteInterruption() {
  interrupted = true;
  for (Event& event : oracle.events()) event.may_repeat |= event.route != Route::kSlot;
}

std::string Stage::RelayLogs() const {
  std::string logs;
  for (const Process* relay : relays_) logs += "--- walpost run\n" + relay->err();
  return logs;
}

void Stage::Reap() {
  if (relay_ != nullptr) {
    const Outcome outcome = std::exchange(relay_, nullptr)->Wait();
    Note(absl::StrCat("the relay exits ", outcome.exit_code));
    // SIGTERM can come before a new process is ready for it.
    if (outcome.exit_code > kHighestExitCode && outcome.exit_code != kSigterm)
      throw Violation("run crashed", outcome.err);
    if (outcome.exit_code != 0) NoteInterruption();
  }
  const auto free = [&] {
    return !db.Holds("SELECT active FROM pg_replication_slots WHERE slot_name = $1", {name});
  };
  if (!WaitFor(free)) throw std::runtime_error("the slot stays in use with no relay running");
}

}  // namespace walpost::test::explore
