#include "service/poller.h"

#include <glog/logging.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "outbox/event_name.h"
#include "postgres/scan.h"
#include "relay/halt.h"
#include "service/wiring.h"

namespace walpost::service {
namespace {

using postgres::Connection;
using postgres::KeyShares;
using postgres::MarkedTable;
using relay::State;

constexpr absl::Duration kInterval = absl::Milliseconds(100);
constexpr absl::Duration kBalanceInterval = absl::Milliseconds(500);
constexpr absl::Duration kSlowBatch = absl::Seconds(10);
constexpr absl::Duration kRetryInterval = absl::Seconds(1);

}  // namespace

struct Poller::Batch {
  struct Sent {
    size_t row = 0;
    std::optional<absl::Time> created;
  };

  uint64_t delivered_before = 0;
  std::vector<postgres::RowAddress> rows;  // Sent, or dropped by the configuration.
  std::vector<Sent> sent;
  absl::Status failure;
  uint32_t last_version = 0;           // Of the last row that was looked at.
  std::optional<std::string> culprit;  // The id of the event that is known to be at fault.
};

void Poller::Obey(absl::StatusOr<relay::Orders> orders) {
  const std::scoped_lock lock(mutex_);
  if (orders.ok() || !orders_.ok()) orders_ = std::move(orders);
}

absl::StatusOr<relay::Orders> Poller::orders() const {
  const std::scoped_lock lock(mutex_);
  return orders_;
}

relay::Progress Poller::progress() const {
  const std::scoped_lock lock(mutex_);
  relay::Progress progress = progress_;
  if (awaiting_kafka_since_) progress.broker_silence = MonotonicNow() - *awaiting_kafka_since_;
  return progress;
}

void Poller::AwaitKafka(bool waiting) {
  const std::scoped_lock lock(mutex_);
  awaiting_kafka_since_ = waiting ? std::optional(MonotonicNow()) : std::nullopt;
}

void Poller::Enter(State state, const absl::Status& problem, const std::string& event) {
  const std::scoped_lock lock(mutex_);
  if (state == progress_.state && problem == progress_.problem) return;
  LOG_IF(INFO, problem.ok()) << relay::StateName(state);
  LOG_IF(WARNING, !problem.ok() && state != State::kStarting)
      << relay::StateName(state) << ": " << OneLine(problem);
  progress_.state = state;
  progress_.problem = problem;
  progress_.halted_event = event;
}

absl::Status Poller::Run(const StopFlag& finish, const StopFlag& abandon) {
  while (true) {
    absl::Status failure = Serve(finish, abandon);
    sender_.reset();
    AwaitKafka(false);
    if (failure.ok()) return failure;
    if (!ever_served_ && (ConfigError.Is(failure) || AccessError.Is(failure))) return failure;
    Enter(State::kRetrying, failure);
    if (Outage.Is(failure)) {
      // Until they are read again, which shows that Kafka can be reached.
      const std::scoped_lock lock(mutex_);
      orders_ = failure;
    }
    if (!finish.Sleep(kRetryInterval)) return absl::OkStatus();
    const std::scoped_lock lock(mutex_);
    ++progress_.reconnects;
  }
}

absl::Status Poller::Serve(const StopFlag& finish, const StopFlag& abandon) {
  ASSIGN_OR_RETURN(config_, provider_());
  ASSIGN_OR_RETURN(Connection connection, Connection::Open(config_.postgres(), abandon));
  ASSIGN_OR_RETURN(const std::vector<MarkedTable> tables,
                   MarkedTable::FindAll(connection, config_, mapper_));
  for (const MarkedTable& marked : tables) {
    ASSIGN_OR_RETURN(const outbox::TableShape shape, DescribeTable(connection, marked.table));
    RETURN_IF_ERROR(mapper_.Bind(shape).status());
  }
  // A poller that cannot reach Kafka leaves the keys to those that can.
  for (absl::Status read; !(read = orders().status()).ok();) {
    if (!Outage.Is(read)) return read;
    Enter(ever_served_ ? State::kRetrying : State::kStarting, read);
    if (!finish.Sleep(kInterval / 5)) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(KeyShares shares, KeyShares::Join(connection, tables.front().table));
  // Giving up on a mark that waits for a lock would only send its rows again.
  connection.set_timeout(absl::InfiniteDuration());

  for (absl::Time balanced = absl::InfinitePast(); !finish.raised();) {
    const absl::Time start = MonotonicNow();
    if (start - balanced >= kBalanceInterval) {
      const int before = shares.size();
      RETURN_IF_ERROR(shares.Balance());
      LOG_IF(INFO, shares.size() != before)
          << "serving " << shares.size() << " of " << KeyShares::kCount << " shares of the keys";
      balanced = start;
    }
    const absl::StatusOr<bool> more = Round(connection, shares, tables, abandon);
    if (!more.ok() && !Undeliverable.Is(more.status())) return more.status();
    ever_served_ = true;
    if (!more.ok()) finish.Sleep(kRetryInterval);
    shares.AwaitInsert(finish.fd(), more.value_or(true) ? start : MonotonicNow() + kInterval);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Poller::Round(Connection& connection, const KeyShares& shares,
                                   std::span<const MarkedTable> tables, const StopFlag& abandon) {
  ASSIGN_OR_RETURN(const relay::Orders stream, orders());
  if (stream.pause || shares.size() == 0) {
    Enter(stream.pause ? State::kPaused : State::kStandby);
    return false;
  }
  // A halt or a failure stands until a round gets through.
  if (const State state = progress().state; state != State::kHalted && state != State::kRetrying)
    Enter(State::kStreaming);
  several_tables_ = tables.size() > 1;
  bool more = false;
  for (const MarkedTable& marked : tables) {
    const std::string mine = shares.Condition(marked);
    // Far cheaper than a scan that finds nothing.
    ASSIGN_OR_RETURN(const postgres::UnsentRows backlog,
                     FindUnsent(connection, {&marked, 1}, passed_, mine));
    if (!backlog.any) continue;
    if (sender_ == nullptr) {
      sender_ = std::make_unique<Sender>(connections_.emplace(config_, RealWiring(), abandon));
    }
    ASSIGN_OR_RETURN(const bool full,
                     SendBatch(connection, marked, marked.Waiting(passed_) + " AND " + mine));
    more |= full;
  }
  Enter(State::kStreaming);
  return more;
}

absl::StatusOr<bool> Poller::SendBatch(Connection& connection, const MarkedTable& table,
                                       const std::string& where) {
  postgres::ScanOptions options{
      .where = where, .extra = table.Address(), .limit = batch_rows_, .with_filtered = true};
  options.extra.push_back("date_part('epoch', " + table.created + ")");
  options.extra.emplace_back("xmin");
  const absl::Time start = MonotonicNow();
  Batch batch{.delivered_before = sender_->delivered()};
  const auto visit = [&](const postgres::ScannedRow& row) {
    // The scan must run to its end, or the connection and its locks would be lost.
    if (!batch.failure.ok()) return absl::OkStatus();
    const std::string id(row.extra[2].bytes);
    std::ignore = absl::SimpleAtoi(ToAbsl(row.extra[4].bytes), &batch.last_version);
    if (!row.fault.ok()) {
      batch.failure = WithContext(row.fault, "cannot send event " + Quoted(id));
    } else if (!row.record.filtered) {
      AwaitKafka(true);
      batch.failure = sender_->Send(row.record);
    }
    if (!batch.failure.ok()) {
      if (Undeliverable.Is(batch.failure) && !sender_->failed()) batch.culprit = id;
      return absl::OkStatus();
    }
    if (!row.record.filtered) {
      Batch::Sent& sent = batch.sent.emplace_back(Batch::Sent{batch.rows.size(), std::nullopt});
      if (double seconds = 0; absl::SimpleAtod(ToAbsl(row.extra[3].bytes), &seconds))
        sent.created = absl::UnixEpoch() + absl::Seconds(seconds);
    }
    batch.rows.push_back({std::string(row.extra[0].bytes), std::string(row.extra[1].bytes), id});
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ScanTable(connection, table.table, config_.outbox(), mapper_, options, visit));
  const bool full = std::ssize(batch.rows) == batch_rows_;
  const absl::Status settled = Settle(connection, table, batch);
  // The server ends a session that idles for long, so a slow Kafka must get smaller batches.
  const bool slow = MonotonicNow() - start > kSlowBatch;
  batch_rows_ = std::clamp(slow ? batch_rows_ / 4 : batch_rows_ * 2, 1, kLargestBatch);
  RETURN_IF_ERROR(settled);
  if (batch.failure.ok()) return full;
  if (!Undeliverable.Is(batch.failure)) return batch.failure;
  // The broker refuses records together. Alone, the one at fault shows.
  batch_rows_ = 1;
  if (!batch.culprit || Pass(table.table.Display(), *batch.culprit, batch.last_version))
    return true;
  const std::string name =
      outbox::EventName(table.table.Display(), *batch.culprit, several_tables_);
  absl::Status halt = relay::OfferingSkip(batch.failure, name);
  Enter(State::kHalted, halt, name);
  return halt;
}

// Waits for Kafka, and marks the rows before the first that it has not acknowledged.
absl::Status Poller::Settle(Connection& connection, const MarkedTable& table, Batch& batch) {
  if (absl::Status flushed = sender_->Flush(); !flushed.ok()) {
    batch.failure = std::move(flushed);
    batch.culprit.reset();
    if (batch_rows_ == 1 && !batch.rows.empty()) batch.culprit = batch.rows.front().id;
  }
  AwaitKafka(false);
  const size_t acked = sender_->delivered() - batch.delivered_before;
  if (sender_->failed()) sender_.reset();
  if (acked < batch.sent.size()) batch.rows.resize(batch.sent[acked].row);
  {
    const absl::Time now = absl::Now();
    const std::scoped_lock lock(mutex_);
    progress_.delivered += acked;
    for (const Batch::Sent& sent : std::span(batch.sent).first(acked)) {
      if (sent.created) progress_.latency.Add(std::max(now - *sent.created, absl::Duration()), 1);
    }
  }
  ASSIGN_OR_RETURN(const uint64_t marked, table.Mark(connection, batch.rows));
  if (marked > 0 || batch.rows.empty()) return absl::OkStatus();
  // A trigger or a rule that swallows the update would have us send these rows without end.
  return Failure("marking rows of table %s as sent changed none", Quoted(table.table.Display()))
      .Hint("If this repeats, look for a trigger or a rule that drops the update.");
}

bool Poller::Pass(const std::string& table, const std::string& id, uint32_t row_version) {
  const std::scoped_lock lock(mutex_);
  const SkipOrder* const skip =
      orders_.ok() ? orders_->SkipInTable(table, id, row_version) : nullptr;
  if (skip == nullptr) return false;
  LOG(WARNING) << "skipped event " << Quoted(id) << " on an operator's order: " << skip->reason();
  ++progress_.skipped;
  SkipOrder& used = passed_.skips.emplace(id, relay::Orders::Skip{*skip})->second.order;
  used.set_table(table);
  used.set_row_version(row_version);
  return true;
}

}  // namespace walpost::service
