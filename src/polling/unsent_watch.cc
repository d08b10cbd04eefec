#include "polling/unsent_watch.h"

#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/retry.h"
#include "base/status.h"
#include "polling/unsent.h"

namespace walpost::polling {

UnsentWatch::UnsentWatch(ConfigProvider provider, const outbox::Mapper& mapper,
                         bool until_caught_up, const Wakeup& wakeup)
    : provider_(std::move(provider)),
      mapper_(mapper),
      until_caught_up_(until_caught_up),
      looks_(wakeup),
      worker_([this](const StopFlag& stop) {
        // The relay meets the same failures, and reports them.
        Retry(
            stop, [&] { return WatchOneConnection(stop); },
            [](const absl::Status&, bool) { return true; })
            .IgnoreError();
      }) {}

absl::Status UnsentWatch::WatchOneConnection(const StopFlag& stop) {
  constexpr int kRestPerLook = 10;
  ASSIGN_OR_RETURN(const Config config, provider_());
  ASSIGN_OR_RETURN(auto connection, postgres::Connection::Open(config.postgres(), stop));
  ASSIGN_OR_RETURN(auto tables, postgres::MarkedTable::FindAll(connection, config, mapper_));
  if (until_caught_up_ && !cutoff_) {
    ASSIGN_OR_RETURN(cutoff_, postgres::Cutoff::Take(connection, tables));
  }
  if (cutoff_) tables = cutoff_->Narrow(std::move(tables));
  for (absl::Duration rest; stop.Sleep(rest);) {
    const absl::Time began = MonotonicNow();
    if (std::optional<relay::Orders> orders = new_orders_.Take()) orders_ = *std::move(orders);
    ASSIGN_OR_RETURN(const auto unparked, WithoutParked(connection, config, tables));
    ASSIGN_OR_RETURN(const postgres::UnsentRows unsent, FindUnsent(connection, unparked, orders_));
    Look look{.caught_up = until_caught_up_ && !unsent.any};
    if (unsent.age) look.oldest = absl::Now() - *unsent.age;
    looks_.Put(look);
    rest = std::clamp(kRestPerLook * (MonotonicNow() - began),
                      absl::Milliseconds(until_caught_up_ ? 100 : 500), absl::Seconds(2));
  }
  return absl::OkStatus();
}

}  // namespace walpost::polling
