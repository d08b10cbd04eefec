#include "model/table.h"

#include <algorithm>
#include <set>

#include "base/status.h"

namespace walpost::model {
namespace {

constexpr absl::Duration kIdleTimeout = absl::Seconds(30);

absl::Status Lost() { return Outage("lost the connection to PostgreSQL"); }

}  // namespace

void Database::EndPoller(Poller& poller) {
  poller.alive = false;
  std::ranges::replace(shares_, &poller, nullptr);
  if (poller.silent) return;
  poller.news.failure = Lost();
  poller.host->wake();
}

absl::StatusOr<relay::PolledTable::Opened> Database::Table::Open() {
  RETURN_IF_ERROR(database_.Reach());
  const auto& parked = database_.disk.parked;
  const bool exclusive = quarantines_ || !parked.empty();
  if (exclusive && std::ranges::count(database_.shares_, nullptr) < kShares)
    return InUse("another poller is serving the outbox");
  const absl::Time now = database_.scheduler_.Now();
  poller_ = std::make_shared<Poller>(
      Poller{.host = &host_, .exclusive = exclusive, .busy_until = now, .last_query = now});
  if (exclusive) database_.shares_.fill(poller_.get());
  std::erase_if(database_.pollers_, [](const auto& other) { return !other->alive; });
  database_.pollers_.push_back(poller_);
  WatchForSilence(poller_);
  return Opened{{"outbox"}, parked.empty() ? Lsn{} : parked.rbegin()->first.commit_lsn};
}

void Database::Table::WatchForSilence(const std::shared_ptr<Poller>& poller) {
  if (!poller->alive) {
    // A client finds out in the end, from TCP's keepalives.
    poller->silent = false;
    return database_.EndPoller(*poller);
  }
  if (database_.scheduler_.Now() - poller->last_query >= kIdleTimeout) database_.EndPoller(*poller);
  database_.scheduler_.After(kIdleTimeout / 4, [this, poller] { WatchForSilence(poller); });
}

void Database::Table::Ask(absl::Duration delay, std::function<Answer(Poller&)> query) {
  Scheduler& scheduler = database_.scheduler_;
  const absl::Time arrival =
      std::max(scheduler.Now() + delay, poller_->busy_until) + scheduler.Latency();
  poller_->busy_until = arrival + scheduler.Latency();
  scheduler.After(arrival - scheduler.Now(), [this, poller = poller_, heard = poller_->busy_until,
                                              query = std::move(query)] {
    if (!poller->alive || poller->silent) return;
    if (!database_.Reach().ok()) return database_.EndPoller(*poller);
    poller->last_query = database_.scheduler_.Now();
    const Answer answer = query(*poller);
    if (!database_.Reach().ok()) return database_.EndPoller(*poller);
    database_.scheduler_.After(heard - database_.scheduler_.Now(), [poller, answer] {
      answer(*poller);
      poller->host->wake();
    });
  });
}

void Database::Table::Balance(Poller& poller) {
  poller.counted = true;
  const auto pollers = std::ranges::count_if(
      database_.pollers_, [](const auto& other) { return other->alive && other->counted; });
  auto part = (kShares + pollers - 1) / pollers;
  for (Poller*& holder : database_.shares_) {
    if (holder == &poller && --part < 0) holder = nullptr;
  }
  for (Poller*& holder : database_.shares_) {
    if (holder == nullptr && --part >= 0) holder = &poller;
  }
}

std::vector<relay::PolledRow> Database::Table::Select(const Poller& poller,
                                                      const Request& request) {
  std::set<std::string> left_out(request.skipped.begin(), request.skipped.end());
  for (const auto& [position, event] : database_.disk.parked) left_out.insert(event.polled_row);
  std::vector<relay::PolledRow> rows;
  const size_t limit = request.again ? 1 : 1 + database_.scheduler_.Below(40);
  for (const auto& [number, event] : database_.disk.unmarked) {
    const size_t share = event->key.empty() ? 0 : static_cast<size_t>(event->key.back()) % kShares;
    if (database_.shares_.at(share) != &poller || left_out.contains(event->id)) continue;
    relay::PolledRow& row =
        rows.emplace_back(relay::PolledRow{.address = event->id, .name = event->id});
    row.fault = MapEvent(*event, row.record);
    if (rows.size() == limit) break;
  }
  return rows;
}

void Database::Table::Read(Request request) {
  const bool at_once = !request.paused && (request.again || found_rows_);
  Ask(absl::Milliseconds(at_once ? 0 : 100),
      [this, request = std::move(request)](Poller& poller) -> Answer {
        if (!poller.exclusive) Balance(poller);
        const bool standing_by = std::ranges::count(database_.shares_, &poller) == 0;
        if (!poller.exclusive && !standing_by && !database_.disk.parked.empty())
          return [](Poller& client) {
            client.news.failure = Outage("events were left in quarantine");
          };
        const auto rows =
            request.paused ? std::vector<relay::PolledRow>() : Select(poller, request);
        found_rows_ = !rows.empty();
        return [rows, standing_by](Poller& client) {
          const auto middle = rows.begin() + (std::ssize(rows) / 2);
          if (middle != rows.begin()) client.news.lots.push_back({{rows.begin(), middle}});
          if (middle != rows.end()) client.news.lots.push_back({{middle, rows.end()}});
          client.news.read_ended = true;
          client.news.standing_by = standing_by;
        };
      });
}

void Database::Table::Mark(std::vector<std::string> addresses) {
  Ask({}, [this, addresses = std::move(addresses)](Poller& /*poller*/) -> Answer {
    for (const std::string& address : addresses) database_.MarkRow(address);
    return [](Poller& client) { client.news.marked = true; };
  });
}

void Database::Table::Quarantine::Submit(relay::QuarantineRequest request) {
  table_.Ask(
      {}, [&database = table_.database_, request = std::move(request)](Poller& poller) -> Answer {
        if (!poller.exclusive)
          database.audit_.Violate("seam: a poller that shares the keys has parked");
        relay::QuarantineReply reply = database.Carry(request);
        reply.mark = {};
        return [reply](Poller& client) { client.reply = reply; };
      });
}

void Database::Table::Poll(News& news) {
  News& heard = poller_->news;
  std::ranges::move(std::exchange(heard.lots, {}), std::back_inserter(news.lots));
  news.read_ended |= std::exchange(heard.read_ended, false);
  news.marked |= std::exchange(heard.marked, false);
  news.standing_by = heard.standing_by;
  news.failure.Update(heard.failure);
}

void Database::Table::Close() {
  if (poller_ == nullptr) return;
  // The server first runs what it has been sent.
  Ask({}, [&database = database_](Poller& poller) -> Answer {
    database.EndPoller(poller);
    return [](Poller& /*client*/) {};
  });
  poller_.reset();
}

}  // namespace walpost::model
