#include "polling/table_worker.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/clock.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "polling/batch_reader.h"
#include "polling/unsent.h"
#include "quarantine/keeper.h"
#include "walpost/config.pb.h"

namespace walpost::polling {
namespace {

using postgres::MarkedTable;

constexpr absl::Duration kLookInterval = absl::Milliseconds(100);
constexpr absl::Duration kBalanceInterval = absl::Milliseconds(500);
// Each search passes over the parked rows, so it gets one part in this many of the time.
constexpr int kRestPerSearch = 4;

absl::Status OthersServe() { return InUse("another poller is serving the outbox"); }

}  // namespace

template <typename Change>
void TableWorker::Tell(Change change) {
  const std::scoped_lock lock(mutex_);
  change(news_);
  wakeup_.Notify();
}

// The worker's time on one connection.
class TableWorker::Shift {
 public:
  Shift(TableWorker& worker, const Config& config, postgres::Connection& connection,
        std::vector<MarkedTable> tables)
      : worker_(worker), config_(config), connection_(connection), tables_(std::move(tables)) {}

  absl::StatusOr<Opened> Begin(const StopFlag& stop);
  absl::Status Serve(const StopFlag& stop);

 private:
  absl::StatusOr<Lsn> LastParked();
  absl::Status Balance();
  absl::Status Read(const Request& request);
  absl::Status Mark(const std::vector<std::string>& addresses);

  TableWorker& worker_;
  const Config& config_;
  postgres::Connection& connection_;
  std::vector<MarkedTable> tables_;
  KeyShares shares_{connection_, tables_.front().table};
  BatchReader reader_{connection_, config_.outbox(), worker_.mapper_, tables_, shares_};
  std::optional<quarantine::QuarantineKeeper> keeper_;
  absl::Time next_balance_ = absl::InfinitePast();
  absl::Time next_look_ = absl::InfinitePast();
  absl::Time rested_ = absl::InfinitePast();  // Not even an insert brings a look before this.
};

absl::StatusOr<Lsn> TableWorker::Shift::LastParked() {
  absl::StatusOr<Lsn> last = quarantine::LastParked(connection_, config_);
  // The table may be other relays' alone. If not, the keeper finds out.
  return AccessError.Is(last.status()) ? Lsn{} : last;
}

absl::StatusOr<relay::PolledTable::Opened> TableWorker::Shift::Begin(const StopFlag& stop) {
  Opened opened;
  for (const MarkedTable& marked : tables_) {
    RETURN_IF_ERROR(CheckColumns(connection_, config_, marked.table, worker_.mapper_));
    opened.tables.push_back(marked.table.Display());
  }
  // For the trigger of sql/notify.sql. This also frees the keys of a poller that is frozen.
  RETURN_IF_ERROR(connection_.Listen("walpost"));
  ASSIGN_OR_RETURN(opened.last_parked, LastParked());
  if (opened.last_parked || config_.delivery().on_undeliverable() == DeliveryConfig::QUARANTINE) {
    const auto take_all = [&]() -> absl::StatusOr<bool> {
      RETURN_IF_ERROR(connection_.TakeNotifications().status());
      ASSIGN_OR_RETURN(const bool taken, shares_.TakeAll());
      if (!taken) worker_.opened_.Put(OthersServe());
      return taken;
    };
    RETURN_IF_ERROR(Await(stop, absl::InfiniteDuration(), take_all).status());
    ASSIGN_OR_RETURN(auto keeper,
                     quarantine::QuarantineKeeper::Open(connection_, config_, tables_));
    keeper_.emplace(std::move(keeper));
    ASSIGN_OR_RETURN(opened.last_parked, LastParked());
    ASSIGN_OR_RETURN(tables_, WithoutParked(connection_, config_, tables_));
  }
  connection_.set_timeout(absl::InfiniteDuration());
  return opened;
}

absl::Status TableWorker::Shift::Balance() {
  if (MonotonicNow() < next_balance_) return absl::OkStatus();
  next_balance_ = MonotonicNow() + kBalanceInterval;
  // Either query keeps the session from timing out.
  if (keeper_) return connection_.Execute("");
  const int before = shares_.size();
  RETURN_IF_ERROR(shares_.Balance());
  if (shares_.size() == before) return absl::OkStatus();
  LOG(INFO) << "serving " << shares_.size() << " of " << KeyShares::kCount << " shares of the keys";
  ASSIGN_OR_RETURN(const Lsn parked, LastParked());
  return parked ? Outage("another poller has left events in quarantine") : absl::OkStatus();
}

absl::Status TableWorker::Shift::Read(const Request& request) {
  RETURN_IF_ERROR(Balance());
  const absl::Time began = MonotonicNow();
  const bool reads = !request.paused && shares_.size() > 0;
  bool found = false;
  if (reads) {
    RETURN_IF_ERROR(reader_.Read(request, [&](Lot lot) {
      found = true;
      worker_.Tell([&](News& news) { news.lots.push_back(std::move(lot)); });
    }));
  }
  const absl::Time now = MonotonicNow();
  next_look_ = reads && !reader_.exhausted() ? now : now + kLookInterval;
  rested_ = !reads ? next_look_ : keeper_ && !found ? now + kRestPerSearch * (now - began) : now;
  worker_.Tell([&](News& news) {
    news.read_ended = true;
    news.standing_by = shares_.size() == 0;
  });
  return absl::OkStatus();
}

absl::Status TableWorker::Shift::Mark(const std::vector<std::string>& addresses) {
  const absl::StatusOr<uint64_t> marked = reader_.table().Mark(connection_, addresses);
  if (Failure.Is(marked.status())) {
    return Error(WithContext(marked.status(), "could not mark rows as sent"))
        .Hint(
            "Look for a constraint, trigger or rule that refuses the update. Until then, they are "
            "sent again at each try.");
  }
  RETURN_IF_ERROR(marked.status());
  if (*marked == 0 && !addresses.empty()) {
    // Those rows may have been updated or deleted since they were read. Otherwise they would be
    // sent without end, and as fast as can be.
    return Outage("marking rows of table %s as sent changed none",
                  Quoted(reader_.table().table.Display()))
        .Hint("If this repeats, look for a trigger or a rule that drops or undoes the update.");
  }
  worker_.Tell([](News& news) { news.marked = true; });
  return absl::OkStatus();
}

absl::Status TableWorker::Shift::Serve(const StopFlag& stop) {
  std::optional<Request> read;
  while (!stop.raised()) {
    worker_.work_.Clear();
    if (const auto addresses = worker_.marks_.Take()) RETURN_IF_ERROR(Mark(*addresses));
    if (const auto request = worker_.quarantine_.requests.Take(); request && keeper_) {
      absl::StatusOr<relay::QuarantineReply> reply = keeper_->Carry(*request);
      if (!reply.ok()) return WithContext(reply.status(), "quarantine");
      worker_.quarantine_.replies.Put(*std::move(reply));
    }
    if (!read) read = worker_.reads_.Take();
    if (read && read->again && !read->paused) next_look_ = absl::InfinitePast();
    if (read && MonotonicNow() >= std::max(next_look_, rested_))
      RETURN_IF_ERROR(Read(*std::exchange(read, std::nullopt)));
    ASSIGN_OR_RETURN(
        const auto inserts,
        connection_.AwaitNotifications(
            read ? std::max(next_look_, rested_) : absl::InfiniteFuture(), worker_.work_.fd()));
    if (!inserts.empty()) next_look_ = absl::InfinitePast();
  }
  return absl::OkStatus();
}

void TableWorker::Run(const StopFlag& stop) {
  bool open = false;
  const auto work = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Config config, provider_());
    ASSIGN_OR_RETURN(auto connection, postgres::Connection::Open(config.postgres(), stop));
    ASSIGN_OR_RETURN(auto tables, MarkedTable::FindAll(connection, config, mapper_));
    Shift shift(*this, config, connection, std::move(tables));
    ASSIGN_OR_RETURN(Opened opened, shift.Begin(stop));
    opened_.Put(std::move(opened));
    open = true;
    return shift.Serve(stop);
  };
  absl::Status failure = work();
  if (!open) return opened_.Put(std::move(failure));
  // A table or column has gone since it was looked up. The next Open finds what has replaced it.
  if (ConfigError.Is(failure))
    failure = Outage("the outbox or the quarantine has changed under the poller");
  Tell([&](News& news) { news.failure = std::move(failure); });
}

absl::StatusOr<relay::PolledTable::Opened> TableWorker::Open() {
  if (worker_) return opened_.Take().value_or(OthersServe());
  worker_.emplace([this](const StopFlag& stop) { Run(stop); });
  while (!stop_.raised()) {
    answered_.Clear();
    if (std::optional<absl::StatusOr<Opened>> opened = opened_.Take()) return *std::move(opened);
    stop_.SleepUntilNotified(answered_);
  }
  return Outage("interrupted");
}

void TableWorker::Poll(News& news) {
  const std::scoped_lock lock(mutex_);
  for (; !news_.lots.empty(); news_.lots.pop_front())
    news.lots.push_back(std::move(news_.lots.front()));
  news.read_ended |= std::exchange(news_.read_ended, false);
  news.marked |= std::exchange(news_.marked, false);
  news.standing_by = news_.standing_by;
  news.failure.Update(news_.failure);
}

void TableWorker::Close() {
  worker_.reset();
  opened_.Take();
  reads_.Take();
  marks_.Take();
  quarantine_.requests.Take();
  quarantine_.replies.Take();
  news_ = {};
}

}  // namespace walpost::polling
