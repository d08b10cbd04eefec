#include "inbox/inbox.h"

#include <glog/logging.h>

#include <memory>

#include "base/clock.h"
#include "base/retry.h"
#include "base/status.h"
#include "base/text.h"
#include "inbox/store.h"
#include "inbox/topic_guard.h"
#include "kafka/admin.h"
#include "kafka/reader.h"
#include "walpost/config.pb.h"

namespace walpost::inbox {
namespace {

constexpr size_t kBatchEntries = 5000;
constexpr size_t kBatchBytes = 8 << 20;
constexpr absl::Duration kWait = absl::Milliseconds(100);
constexpr absl::Duration kLookInterval = absl::Seconds(1);
constexpr absl::Duration kPruneInterval = absl::Minutes(1);

std::string Place(std::string_view topic, int partition, int64_t offset) {
  return absl::StrFormat("%s:%d:%d", topic, partition, offset);
}

absl::Status Halt(const std::string& place, const absl::Status& fault) {
  const std::string hint = HintOf(fault);
  return Error(WithContext(fault, "cannot store record " + place))
      .Hint("%s%sTo pass over it for good, add --skip %s.", hint, hint.empty() ? "" : " ", place);
}

// From 2.4 on, librdkafka can corrupt its heap when a topic in its metadata cache comes back under
// another id. So keep a topic there for less time than it takes to make it anew.
void ShortenMetadataCache(KafkaConfig& config) {
  if (rd_kafka_version() >= 0x02040000)
    config.mutable_properties()->insert({"metadata.max.age.ms", "100"});
}

// One spell of being connected. After any error, the next starts from the stored offsets.
class Session {
 public:
  Session(Config config, const Options& options, outbox::PayloadReader& payloads, Store& store,
          const StopFlag& stop, report::InboxReport& report)
      : config_(std::move(config)),
        options_(options),
        payloads_(payloads),
        store_(store),
        stop_(stop),
        report_(report) {}

  absl::Status Run();

 private:
  absl::Status Discover();
  absl::Status StartPartition(const Partition& partition);
  absl::Status Gather();
  absl::Status Save();
  absl::Status Prune();

  const Config config_;
  const Options& options_;
  outbox::PayloadReader& payloads_;
  Store& store_;
  const StopFlag& stop_;
  report::InboxReport& report_;

  std::unique_ptr<kafka::Client> client_;
  std::optional<kafka::Admin> admin_;
  std::optional<TopicGuard> guard_;
  std::unique_ptr<kafka::Reader> reader_;
  Offsets stored_;
  std::set<Partition> started_;
  Offsets targets_;  // The ends, as first seen, that have yet to be reached.
  std::vector<Entry> entries_;
  Offsets next_;
  absl::Time prune_at_ = absl::InfinitePast();
};

absl::Status Session::Run() {
  ASSIGN_OR_RETURN(stored_, store_.ReadOffsets());
  ASSIGN_OR_RETURN(client_, kafka::Client::Open(config_.kafka(), kafka::Client::Role::kAdmin));
  guard_.emplace(config_.kafka(), admin_.emplace(*client_, stop_), store_, stop_);
  ASSIGN_OR_RETURN(reader_, kafka::Reader::Open(config_.kafka(), kWait));
  RETURN_IF_ERROR(Discover());
  for (absl::Time looked = MonotonicNow(); !stop_.raised();) {
    const absl::Status gathered = Gather();
    RETURN_IF_ERROR(guard_->Confirm(entries_, next_));
    RETURN_IF_ERROR(Save());
    RETURN_IF_ERROR(gathered);
    RETURN_IF_ERROR(Prune());
    if (options_.until_caught_up && targets_.empty() && prune_at_ != absl::InfinitePast())
      return absl::OkStatus();
    if (MonotonicNow() - looked < kLookInterval) continue;
    RETURN_IF_ERROR(Discover());
    looked = MonotonicNow();
  }
  return Failure("interrupted before catching up");
}

// Starts on the partitions that are new.
absl::Status Session::Discover() {
  for (const std::string& topic : options_.topics) {
    ASSIGN_OR_RETURN(const kafka::TopicInfo info, admin_->Describe(topic));
    RETURN_IF_ERROR(guard_->Check(info, stored_));
    if (info.partitions == 0 && options_.until_caught_up) {
      return ConfigError("topic %s does not exist", Quoted(topic)).Hint("Correct --topic.");
    }
    LOG_IF(WARNING, info.partitions == 0) << "waiting for topic " << Quoted(topic) << " to exist";
    for (int number = 0; number < info.partitions; ++number) {
      if (started_.emplace(topic, number).second) RETURN_IF_ERROR(StartPartition({topic, number}));
    }
  }
  return absl::OkStatus();
}

absl::Status Session::StartPartition(const Partition& partition) {
  const auto& [topic, number] = partition;
  ASSIGN_OR_RETURN(const kafka::OffsetRange range, admin_->Offsets(topic, number));
  const auto stored = stored_.find(partition);
  const int64_t start = stored == stored_.end() ? range.first : stored->second;
  if (start < range.first || start > range.end) {
    return ContinuityError("partition %d of topic %s no longer holds offset %d", number,
                           Quoted(topic), start)
        .Detail("It runs from %d to %d: records expired unread, or the topic was replaced.",
                range.first, range.end)
        .Hint(
            "Have the producer replay what is missing. Then delete the topic's rows from "
            "inbox_offsets, to read it from its start.");
  }
  if (start < range.end) targets_[partition] = range.end;
  return reader_->Start(topic, number, start);
}

// Takes what has arrived, up to a batch or the first record that cannot be stored.
absl::Status Session::Gather() {
  size_t bytes = 0;
  for (size_t count = 0; count < kBatchEntries && bytes < kBatchBytes; ++count) {
    ASSIGN_OR_RETURN(const kafka::Reader::Message* const message,
                     reader_->Next(count == 0 ? kWait : absl::ZeroDuration()));
    if (message == nullptr) break;
    const outbox::Record& record = message->record;
    const Partition partition(record.topic, record.partition.value_or(0));
    const auto place = [&] { return Place(record.topic, partition.second, message->offset); };
    if (!message->at_end && !options_.skips.empty() && options_.skips.contains(place())) {
      LOG(WARNING) << "skipped record " << place() << " on an operator's order";
      report_.set_skipped(report_.skipped() + 1);
    } else if (!message->at_end) {
      absl::StatusOr<Entry> entry =
          ToEntry(record, message->offset, payloads_, !config_.encryption().key_file().empty());
      if (!entry.ok()) return Halt(place(), entry.status());
      entries_.push_back(*std::move(entry));
      bytes += record.size();
    }
    next_[partition] = message->next_offset();
    // An open transaction may keep what is committed short of the target.
    if (const auto target = targets_.find(partition);
        target != targets_.end() && (message->at_end || message->next_offset() >= target->second)) {
      targets_.erase(target);
    }
  }
  return absl::OkStatus();
}

absl::Status Session::Save() {
  if (next_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Store::Added added, store_.Add(entries_, next_, guard_->ids()));
  if (added.conflict) {
    const Entry culprit = entries_[*added.conflict];
    entries_.resize(*added.conflict);
    next_.clear();
    for (const Entry& entry : entries_) next_[{entry.topic, entry.partition}] = entry.offset + 1;
    RETURN_IF_ERROR(Save());
    return Halt(
        Place(culprit.topic, culprit.partition, culprit.offset),
        Undeliverable("the inbox has event %s with another payload or key", Quoted(culprit.id))
            .Detail("Two producers may be using the same ids on this topic."));
  }
  report_.set_stored(report_.stored() + added.fresh);
  report_.set_duplicates(report_.duplicates() + entries_.size() - added.fresh);
  entries_.clear();
  next_.clear();
  return absl::OkStatus();
}

// A batch at each turn, until none is left.
absl::Status Session::Prune() {
  if (MonotonicNow() < prune_at_) return absl::OkStatus();
  uint64_t pruned = 0;
  if (options_.prune_after) {
    ASSIGN_OR_RETURN(pruned, store_.Prune(options_.topics, *options_.prune_after));
  }
  report_.set_pruned(report_.pruned() + pruned);
  prune_at_ = pruned > 0 ? absl::InfinitePast() : MonotonicNow() + kPruneInterval;
  return absl::OkStatus();
}

absl::Status Connect(const ConfigProvider& provider, const Options& options,
                     outbox::PayloadReader& payloads, const StopFlag& stop,
                     report::InboxReport& report) {
  ASSIGN_OR_RETURN(Config config, provider());
  ASSIGN_OR_RETURN(auto connection, postgres::Connection::Open(config.postgres(), stop));
  Store store(std::move(connection));
  RETURN_IF_ERROR(store.Prepare(options.create_table));
  bool first = true;
  const auto lock = [&] {
    absl::StatusOr<bool> locked = store.Lock(options.topics);
    LOG_IF(INFO, !locked.value_or(true) && std::exchange(first, false))
        << "standby: another walpost inbox is reading one of these topics";
    return locked;
  };
  RETURN_IF_ERROR(Await(stop, absl::InfiniteDuration(), lock).status());
  LOG(INFO) << "reading into the inbox";
  ShortenMetadataCache(*config.mutable_kafka());
  return Session(std::move(config), options, payloads, store, stop, report).Run();
}

}  // namespace

absl::StatusOr<report::InboxReport> RunInbox(const ConfigProvider& provider, const Options& options,
                                             const StopFlag& stop) {
  ASSIGN_OR_RETURN(const Config config, provider());
  ASSIGN_OR_RETURN(const auto payloads, outbox::PayloadReader::Create(config));
  report::InboxReport report;
  const auto outlasts = [&](const absl::Status& failure, bool is_new) {
    const bool halted = Undeliverable.Is(failure) && !options.until_caught_up;
    if (!halted && !Outage.Is(failure)) return false;
    LOG_IF(WARNING, is_new) << (halted ? "halted: " : "retrying: ") << OneLine(failure);
    return true;
  };
  absl::Status ended =
      Retry(stop, [&] { return Connect(provider, options, *payloads, stop, report); }, outlasts);
  if (ended.ok() || (stop.raised() && !options.until_caught_up)) return report;
  return ended;
}

}  // namespace walpost::inbox
