#include "debezium/diff.h"

#include <glog/logging.h>

#include <map>
#include <set>

#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "debezium/comparison.h"
#include "debezium/connector.h"
#include "kafka/history.h"
#include "postgres/wal/peek.h"

namespace walpost::debezium {
namespace {

using report::Difference;

// Collecting ends early once this much is held.
constexpr size_t kMostBytes = size_t{256} << 20;
constexpr size_t kBytesPerEvent = 512;
// Debezium stamps a record with its own clock, which may be behind the database's.
constexpr absl::Duration kClockSkew = absl::Minutes(1);
constexpr uint64_t kExamplesOfEachKind = 5;

class Differ {
 public:
  Differ(Connections& connections, const DiffOptions& options)
      : connections_(connections), options_(options) {}

  absl::StatusOr<report::DiffReport> Run();

 private:
  struct Event {
    Comparable record;
    std::string id;
    Difference verdict;  // The best so far.
  };
  struct Partition {
    int64_t next_offset = -1;
    bool in_window = false;
    // Records without an event since the last one that had one. They are extra if another follows.
    uint64_t strangers = 0;
    Difference first_stranger;
  };

  absl::Status Collect();
  void Hold(const postgres::PeekedEvent& peeked);
  absl::Status ReadTopic(kafka::History& history, const std::string& topic);
  void Match(const outbox::Record& record, size_t partitions, Partition& partition);
  bool AnyMissing() const;
  void Count(const Difference& difference, uint64_t times = 1);

  Connections& connections_;
  const DiffOptions& options_;
  std::vector<Event> events_;
  std::multimap<std::string, size_t> by_identity_;
  size_t bytes_ = 0;
  std::set<std::string> topics_;
  absl::Time since_ = absl::InfiniteFuture();
  std::map<std::pair<std::string, int>, Partition> partitions_;
  std::map<Difference::Kind, uint64_t> counts_;
  report::DiffReport report_;
};

absl::StatusOr<report::DiffReport> Differ::Run() {
  const Config& config = connections_.config();
  RETURN_IF_ERROR(RequireKafka(config));
  ASSIGN_OR_RETURN(const Connector connector,
                   Connector::Find(config, options_.connect_url, connections_.stop()));
  ASSIGN_OR_RETURN(kafka::History history,
                   kafka::History::Open(config.kafka(), connections_.stop()));
  // Says at once if Kafka cannot be reached.
  RETURN_IF_ERROR(connections_.ReadStream().status());
  RETURN_IF_ERROR(Collect());

  const absl::Time deadline = MonotonicNow() + options_.timeout;
  for (bool first = true; AnyMissing() && (first || MonotonicNow() < deadline); first = false) {
    if (!first && !connections_.stop().Sleep(absl::Milliseconds(250))) return Outage("interrupted");
    // Its own topics show where Debezium routes an event differently. Workers may not track them.
    if (!first && connector.api() != nullptr) {
      for (const std::string& topic : connector.Topics().value_or(std::vector<std::string>())) {
        topics_.insert(topic);
      }
    }
    for (const std::string& topic : topics_) RETURN_IF_ERROR(ReadTopic(history, topic));
  }

  for (Event& event : events_) {
    event.verdict.set_id(Printable(event.id));
    Count(event.verdict);
  }
  report_.set_identical(counts_[Difference::IDENTICAL]);
  report_.set_same_json(counts_[Difference::SAME_JSON]);
  report_.set_different(counts_[Difference::DIFFERENT]);
  report_.set_missing(counts_[Difference::MISSING]);
  report_.set_extra(counts_[Difference::EXTRA]);
  return report_;
}

absl::Status Differ::Collect() {
  RETURN_IF_ERROR(connections_.Tables().status());
  ASSIGN_OR_RETURN(const relay::ServerFacts server, connections_.Inspect());
  RETURN_IF_ERROR(server.setup);
  ASSIGN_OR_RETURN(outbox::Mapper* const mapper, connections_.Mapper());
  postgres::WalSource source([&] { return connections_.config(); }, *mapper, connections_.stop(),
                             postgres::WalSource::Slot::kNew);
  RETURN_IF_ERROR(source.Open().status());
  LOG(INFO) << "watching for " << HumanDuration(options_.watch_for) << ", or "
            << HumanCount(options_.events) << " events";
  const absl::Time deadline = MonotonicNow() + options_.watch_for;
  const absl::Status status = postgres::PeekEvents(
      source, {.deadline = deadline}, connections_.stop(), [&](const postgres::PeekedEvent& event) {
        Hold(event);
        return report_.events() < options_.events && bytes_ < kMostBytes;
      });
  if (connections_.stop().raised()) return Outage("interrupted");
  return Outage.Is(status) && MonotonicNow() >= deadline ? absl::OkStatus() : status;
}

void Differ::Hold(const postgres::PeekedEvent& peeked) {
  report_.set_events(report_.events() + 1);
  Difference verdict;
  if (!peeked.fault.ok()) {
    verdict.set_kind(Difference::DIFFERENT);
    verdict.set_id(Printable(peeked.record.id));
    verdict.set_part("record");
    verdict.set_walpost("(would halt: " + MessageOf(peeked.fault) + ")");
    Count(verdict);
    return;
  }
  verdict.set_part("topic");
  verdict.set_walpost(Printable(peeked.record.topic));
  const Event& event = events_.emplace_back(
      Event{Comparable(peeked.record), std::string(peeked.record.id), std::move(verdict)});
  by_identity_.emplace(event.record.identity, events_.size() - 1);
  topics_.insert(event.record.topic);
  bytes_ += peeked.record.size() + (2 * event.record.identity.size()) + kBytesPerEvent;
  since_ = std::min(since_, absl::FromUnixMillis(peeked.record.timestamp_ms) - kClockSkew);
}

// Reads what the topic has gained since the last call.
absl::Status Differ::ReadTopic(kafka::History& history, const std::string& topic) {
  ASSIGN_OR_RETURN(std::vector<kafka::Range> ranges, history.Ranges(topic, since_));
  for (kafka::Range& range : ranges) {
    range.from = std::max(
        range.from, std::exchange(partitions_[{topic, range.partition}].next_offset, range.end));
  }
  return history.Read(ranges, [&](size_t range, const kafka::Reader::Message& message) {
    Match(message.record, ranges.size(), partitions_[{topic, ranges[range].partition}]);
    return true;
  });
}

void Differ::Match(const outbox::Record& record, size_t partitions, Partition& partition) {
  const Comparable theirs(record);
  const auto [first, end] = by_identity_.equal_range(theirs.identity);
  if (first == end) {
    if (partition.in_window && partition.strangers++ == 0) {
      partition.first_stranger.set_kind(Difference::EXTRA);
      partition.first_stranger.set_id(
          Printable(theirs.identity.substr(0, theirs.identity.find('\0'))));
      partition.first_stranger.set_part("topic");
      partition.first_stranger.set_debezium(Printable(theirs.topic));
    }
    return;
  }
  partition.in_window = true;
  if (partition.strangers > 0)
    Count(partition.first_stranger, std::exchange(partition.strangers, 0));
  for (auto candidate = first; candidate != end; ++candidate) {
    Event& event = events_[candidate->second];
    Comparable& ours = event.record;
    if (!ours.partition && ours.topic == theirs.topic) {
      ours.partition = kafka::PartitionOf({.key = ours.key}, partitions);
    }
    Difference verdict = Compare(ours, theirs);
    if (verdict.kind() > event.verdict.kind()) event.verdict = std::move(verdict);
  }
}

bool Differ::AnyMissing() const {
  return std::ranges::any_of(
      events_, [](const Event& event) { return event.verdict.kind() == Difference::MISSING; });
}

void Differ::Count(const Difference& difference, uint64_t times) {
  uint64_t& count = counts_[difference.kind()];
  if (count < kExamplesOfEachKind && difference.kind() != Difference::IDENTICAL) {
    *report_.add_differences() = difference;
  }
  count += times;
}

}  // namespace

absl::StatusOr<report::DiffReport> Diff(Connections& connections, const DiffOptions& options) {
  return Differ(connections, options).Run();
}

}  // namespace walpost::debezium
