#include "kafka/store.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::kafka {
namespace {

constexpr absl::Duration kSlice = absl::Milliseconds(50);

}  // namespace

Properties Store::TopicSettings() {
  // Only closed segments are compacted, and each start reads the whole topic.
  return {{"cleanup.policy", "compact"},
          {"segment.bytes", "1048576"},
          {"min.cleanable.dirty.ratio", "0.1"},
          {"delete.retention.ms", "3600000"}};
}

absl::StatusOr<std::unique_ptr<relay::ControlStore>> Store::Open(const Config& config,
                                                                 const StopFlag& stop,
                                                                 absl::Duration timeout) {
  ASSIGN_OR_RETURN(std::unique_ptr<Client> client,
                   Client::Open(config.kafka(), Client::Role::kAdmin));
  return std::unique_ptr<Store>(new Store(config, std::move(client), stop, timeout));
}

Store::Store(const Config& config, std::unique_ptr<Client> client, const StopFlag& stop,
             absl::Duration timeout)
    : config_(config.kafka()),
      stop_(stop),
      timeout_(timeout),
      client_(std::move(client)),
      admin_(*client_, stop, timeout),
      records_(config.name()),
      writer_(config_, stop, timeout),
      receipts_(config, *client_, writer_, stop, timeout) {}

absl::StatusOr<bool> Store::FindTopic() {
  if (topic_found_) return true;
  ASSIGN_OR_RETURN(const TopicInfo info, admin_.Describe(topic()));
  if (info.partitions == 0) return false;
  absl::StatusOr<Properties> settings = admin_.Settings(topic());
  if (AccessError.Is(settings.status())) {
    LOG(WARNING) << "cannot check that topic " << Quoted(topic())
                 << " is compacted: " << MessageOf(settings.status());
    return topic_found_ = true;
  }
  RETURN_IF_ERROR(settings.status());
  if (const std::string& policy = (*settings)["cleanup.policy"]; policy != "compact") {
    return ConfigError("checkpoint topic %s has cleanup.policy %s", Quoted(topic()), Quoted(policy))
        .Detail(
            "Retention would delete a quiet relay's checkpoint, and a gap would then go unseen.")
        .Hint("Set its cleanup.policy to compact alone.");
  }
  return topic_found_ = true;
}

absl::Status Store::Prepare() {
  ASSIGN_OR_RETURN(const bool found, FindTopic());
  if (found) return absl::OkStatus();
  RETURN_IF_ERROR(CreateLog(admin_, topic(), TopicSettings(), "cleanup.policy"));
  topic_found_ = true;
  return absl::OkStatus();
}

absl::StatusOr<bool> Store::ReadOne(absl::Duration timeout) {
  ASSIGN_OR_RETURN(const Reader::Message* const message, reader_->Next(timeout));
  if (message == nullptr) return false;
  if (!message->at_end) records_.Apply(message->record.key.value_or(""), message->record.value);
  next_offset_ = message->next_offset();
  return true;
}

absl::Status Store::ReadTo(int64_t end_offset) {
  if (reader_ == nullptr && next_offset_ < end_offset) {
    ASSIGN_OR_RETURN(reader_, Reader::Open(config_));
    RETURN_IF_ERROR(
        reader_->Start(topic(), 0, next_offset_ > 0 ? next_offset_ : Reader::kBeginning));
  }
  // The end of what is committed is not the end: an open transaction hides all that follows it.
  for (absl::Time moved = MonotonicNow(); next_offset_ < end_offset;) {
    const int64_t before = next_offset_;
    RETURN_IF_ERROR(ReadOne(kSlice).status());
    if (stop_.raised()) return Outage("interrupted");
    if (next_offset_ != before) moved = MonotonicNow();
    if (MonotonicNow() - moved > timeout_) {
      return Outage("could not read topic %s to its end", Quoted(topic()))
          .Hint("A crashed relay's open transaction holds readers back for up to a minute.");
    }
  }
  return records_.Check(
      "the checkpoint topic",
      "Write a tombstone for that key, or set kafka.checkpoint_topic to a topic of "
      "walpost's own.");
}

absl::StatusOr<relay::ControlState> Store::Read() {
  ASSIGN_OR_RETURN(const bool found, FindTopic());
  // Compaction during the first pass can remove a checkpoint whose successor lies past its end.
  for (int pass = 0; found && pass < 2 && (pass == 0 || !records_.state().checkpoint); ++pass) {
    ASSIGN_OR_RETURN(const OffsetRange offsets, admin_.Offsets(topic(), 0));
    RETURN_IF_ERROR(ReadTo(offsets.end));
  }
  version_told_ = records_.version();
  return records_.state();
}

absl::StatusOr<int64_t> Store::Append(const std::vector<relay::ControlRecords::Entry>& entries) {
  RETURN_IF_ERROR(Prepare());
  return writer_.Append(topic(), entries);
}

absl::Status Store::Write(const ControlRecord& record) {
  return Append({records_.Encode(record)}).status();
}

absl::StatusOr<uint64_t> Store::Claim() {
  ASSIGN_OR_RETURN(const int64_t offset, Append({records_.Encode({})}));
  RETURN_IF_ERROR(ReadTo(offset + 1));
  // Offsets start afresh in a topic that was mirrored from another cluster.
  return std::max<uint64_t>(offset,
                            records_.state().checkpoint.value_or(Checkpoint()).generation()) +
         1;
}

absl::Status Store::Tidy() {
  const std::vector<relay::ControlRecords::Entry> tombstones = records_.Superseded();
  return tombstones.empty() ? absl::OkStatus() : Append(tombstones).status();
}

absl::StatusOr<std::optional<relay::ControlState>> Store::Follow(const Wakeup& interrupt) {
  constexpr absl::Duration kFetchWait = absl::Seconds(5);
  // Nothing has made the topic yet, and there is no reading one that is not there.
  if (!topic_found_) {
    stop_.Sleep(absl::Milliseconds(500));
    ASSIGN_OR_RETURN(relay::ControlState control, Read());
    return topic_found_ ? std::optional(std::move(control)) : std::nullopt;
  }
  if (!std::exchange(following_, true)) {
    reader_.reset();
    ASSIGN_OR_RETURN(reader_, Reader::Open(config_, kFetchWait));
    reader_->NotifyOnArrival(arrived_);
    RETURN_IF_ERROR(reader_->Start(topic(), 0, next_offset_));
  }
  std::array descriptors = {pollfd{arrived_.fd(), POLLIN}, pollfd{interrupt.fd(), POLLIN},
                            pollfd{stop_.fd(), POLLIN}};
  PollUntil(descriptors, MonotonicNow() + kFetchWait);
  arrived_.Clear();
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, ReadOne(absl::ZeroDuration()));
  }
  client_->NextDeliveries();
  if (std::exchange(version_told_, records_.version()) == records_.version()) return std::nullopt;
  return records_.state();
}

}  // namespace walpost::kafka
