#include "health/roll_call.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/status.h"
#include "health/report_json.h"
#include "outbox/receipt.h"

namespace walpost::health {
namespace {

// A notification holds 8,000 bytes. JSON adds the names, and at most triples printable text.
constexpr size_t kMostBytes = 2000;

constexpr const char* kRoll = R"sql(
SELECT l.pid, coalesce(host(a.client_addr), 'the machine of server process ' || l.pid)
FROM pg_locks l JOIN pg_stat_activity a USING (pid) JOIN pg_roles r ON r.oid = a.usesysid
WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1
  AND a.datname = current_database()
  AND (r.rolname = current_user OR r.rolreplication OR r.rolsuper
       OR has_any_column_privilege(r.oid, $2::oid, 'UPDATE') OR EXISTS (
    SELECT FROM pg_roles m
    WHERE m.rolname = 'rds_replication' AND pg_has_role(r.oid, m.oid, 'member'))))sql";

std::string LockOf(const std::string& name) {
  return absl::StrCat(outbox::StableHash("walpost roll " + name) >> 1);
}
std::string Calls(const std::string& name) { return "walpost_calls_" + LockOf(name); }
std::string Answers(const std::string& name) { return "walpost_answers_" + LockOf(name); }

// Cuts the longest text until the whole fits.
void Shorten(report::RelayStatus& status) {
  report::Diagnosis& diagnosis = *status.mutable_diagnosis();
  while (status.ByteSizeLong() > kMostBytes) {
    std::string& text =
        diagnosis.detail().empty()
            ? *std::ranges::max({diagnosis.mutable_message(), diagnosis.mutable_hint(),
                                 status.mutable_halted_event()},
                                {}, [](const std::string* part) { return part->size(); })
            : *diagnosis.mutable_detail();
    if (text.empty()) return;
    const size_t space = text.rfind(' ');
    text.resize(space == std::string::npos ? 0 : space);
  }
}

int Rank(const RelayAnswer& answer) {
  const std::string& state = answer.status.state();
  if (state == "standby") return 3;
  if (answer.silent) return 2;
  return state == "starting" || state == "retrying" ? 1 : 0;
}

absl::Status CollectAnswers(postgres::Connection& connection, std::map<int, RelayAnswer>& roll) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = options.case_insensitive_enum_parsing = true;
  const auto any_silent = [&] {
    return std::ranges::any_of(roll, [](const auto& relay) { return relay.second.silent; });
  };
  for (const absl::Time deadline = MonotonicNow() + kRollCallPatience;
       any_silent() && MonotonicNow() < deadline;) {
    ASSIGN_OR_RETURN(const auto answers, connection.AwaitNotifications(deadline));
    for (const auto& [pid, json] : answers) {
      RelayAnswer answer;
      if (roll.contains(pid) && JsonStringToMessage(json, &answer.status, options).ok())
        roll[pid] = std::move(answer);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status JoinRoll(postgres::Connection& connection, const std::string& name) {
  RETURN_IF_ERROR(connection.Listen(Calls(name)));
  return connection.Execute("SELECT pg_advisory_lock_shared($1::bigint)", {LockOf(name)});
}

absl::Status AnswerRollCall(postgres::Connection& connection, report::RelayStatus status) {
  Shorten(status);
  return connection.Notify(Answers(status.name()), ReportJson(status));
}

absl::StatusOr<std::vector<RelayAnswer>> CallRoll(postgres::Connection& connection,
                                                  const std::string& name, uint32_t polled) {
  const auto read_roll = [&] {
    return connection.Query(kRoll, {LockOf(name), absl::StrCat(polled)});
  };
  std::vector<RelayAnswer> answers;
  ASSIGN_OR_RETURN(postgres::Result present, read_roll());
  if (present.empty()) return answers;
  std::map<int, RelayAnswer> roll;
  for (const postgres::Result::Row row : present) {
    RelayAnswer& expected = roll[static_cast<int>(row.Int(0))] = {.silent = true};
    expected.status.set_host(row.Text(1));
    expected.status.set_state("unknown");
  }
  RETURN_IF_ERROR(connection.Execute("LISTEN " + Answers(name)));
  // If the relays cannot be called, that says nothing against them.
  if (!connection.Notify(Calls(name), "").ok()) roll.clear();
  RETURN_IF_ERROR(CollectAnswers(connection, roll));
  RETURN_IF_ERROR(connection.Execute("UNLISTEN " + Answers(name)));
  RETURN_IF_ERROR(connection.TakeNotifications().status());
  // One that has ended meanwhile is not frozen.
  ASSIGN_OR_RETURN(present, read_roll());
  for (const postgres::Result::Row row : present) {
    if (auto relay = roll.extract(static_cast<int>(row.Int(0))))
      answers.push_back(std::move(relay.mapped()));
  }
  std::ranges::stable_sort(answers, {}, Rank);
  return answers;
}

}  // namespace walpost::health
