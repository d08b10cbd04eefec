#include "e2e/random/application.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "e2e/random/consumer.h"

namespace walpost::test::explore {
namespace {

using Flaw = Event::Flaw;

constexpr int kKeys = 2;
constexpr int kNeverCommitted = 1'000'000;

constexpr char kDeletions[] = R"(
  SELECT sum(pg_stat_get_tuples_deleted(relid))
  FROM (SELECT $1::regclass UNION SELECT relid FROM pg_partition_tree($1::regclass)) tree(relid))";

// Too large for a topic even when compressed.
std::string Padding(Dice& dice) {
  std::string padding(3 * kSizeLimit, ' ');
  for (char& letter : padding) letter = static_cast<char>('a' + dice.Below(26));
  return padding;
}

}  // namespace

Event Application::Draw(Dice& dice, const Relation& into, Flaw flaw, int number) {
  int& last_id = last_ids_[into.table];
  if (flaw != Flaw::kNone) {
    // The other table's next event gets the same id as this one.
    for (const std::string& table : schema_.tables()) last_id = std::max(last_id, last_ids_[table]);
    for (auto& [table, other] : last_ids_) other = last_id;
  }
  ++last_id;
  Event event{.number = number, .table = into.table, .relation = into.name, .flaw = flaw};
  event.id = stage_.setup.integer_ids
                 ? std::to_string(last_id)
                 : absl::StrFormat("%08x-0000-4000-8000-%012d", dice.Roll(), number);
  event.key = absl::StrCat(into.table, dice.Below(kKeys));
  event.topic = stage_.name + "_" + (flaw == Flaw::kIllegalTopic ? "not legal" : into.table);
  // As jsonb prints it.
  event.payload = flaw == Flaw::kTooLarge
                      ? absl::StrFormat(R"({"n": %d, "pad": "%s"})", number, Padding(dice))
                      : absl::StrFormat(R"({"n": %d})", number);
  return event;
}

std::vector<Event*> Application::Write(Dice& dice, const Relation& into, Flaw flaw, Ending ending) {
  const bool deletes = ending == Ending::kDeleteAndCommit;
  const bool commits = ending != Ending::kRollBack;
  const int count = 2 + dice.Below(4);
  const int flawed = dice.Below(count - 1);
  const bool streamed_before = schema_.Streams(into.name);
  const int64_t deletions = deletes ? stage_.db.Number(kDeletions, {into.name}) : 0;
  const bool relay_runs = stage_.RelayRuns();

  std::vector<Event> events;
  {
    // A session reports its deletions to the server's statistics when it ends.
    SqlSession session(stage_.url);
    session.Sql("BEGIN");
    for (int i = 0; i < count; ++i) {
      const int number = (commits ? stage_.oracle.next_number() : kNeverCommitted) + i;
      const Event& event =
          events.emplace_back(Draw(dice, into, i == flawed ? flaw : Flaw::kNone, number));
      session.Sql(
          "INSERT INTO " + into.name +
              " (id, aggregatetype, aggregateid, payload, part) VALUES ($1, $2, $3, $4, $5)",
          {event.id, event.topic.substr(stage_.name.size() + 1), event.key, event.payload,
           std::to_string(into.part)});
      if (deletes) session.Sql("DELETE FROM " + into.name + " WHERE id = $1", {event.id});
    }
    session.Sql(commits ? "COMMIT" : "ROLLBACK");
  }
  if (!commits) return {};
  if (deletes) AwaitDeletionsCounted(into.name, deletions + count);

  // A running relay may publish the relation at any moment, hence the two looks.
  const Route route = stage_.setup.poll                          ? Route::kUnsure
                      : streamed_before && !stage_.slot_in_doubt ? Route::kSlot
                      : schema_.Streams(into.name)               ? Route::kUnsure
                                                                 : Route::kTableOnly;
  // `recover` keeps order. A relay that finds hidden rows by itself may have streamed past them.
  const bool left_to_recover = stage_.needs_recover && !relay_runs && !into.added;
  std::vector<Event*> committed;
  for (Event& event : events) {
    event.route = route;
    event.may_be_late = !stage_.setup.poll && route != Route::kSlot && !left_to_recover &&
                        (!streamed_before || stage_.needs_recover);
    if (deletes) event.row = Event::Row::kDeleted;
    committed.push_back(&stage_.oracle.Commit(std::move(event)));
  }
  stage_.Note(absl::StrFormat(
      "committed #%d to #%d in %s%s%s", committed.front()->number, committed.back()->number,
      into.name, route == Route::kTableOnly ? ", hidden from the slot" : "",
      flaw == Flaw::kNone       ? ""
      : flaw == Flaw::kTooLarge ? "; too large: " + Describe(*committed[flawed])
                                : "; illegal topic: " + Describe(*committed[flawed])));
  return committed;
}

void Application::AwaitDeletionsCounted(const std::string& relation, int64_t count) {
  if (!WaitFor([&] { return stage_.db.Number(kDeletions, {relation}) >= count; }))
    throw std::runtime_error("the server's statistics do not show the deleted rows");
}

}  // namespace walpost::test::explore
