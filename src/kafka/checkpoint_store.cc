#include "kafka/checkpoint_store.h"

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

Properties CheckpointStore::TopicSettings() {
  // Only closed segments are compacted, and each start reads the whole topic.
  return {{"cleanup.policy", "compact"},
          {"segment.bytes", "1048576"},
          {"min.cleanable.dirty.ratio", "0.1"},
          {"delete.retention.ms", "3600000"}};
}

absl::StatusOr<std::unique_ptr<CheckpointStore>> CheckpointStore::Open(const Config& config,
                                                                       const StopFlag& stop,
                                                                       absl::Duration timeout) {
  ASSIGN_OR_RETURN(std::unique_ptr<Client> client,
                   Client::Open(config.kafka(), Client::Role::kAdmin));
  return std::unique_ptr<CheckpointStore>(
      new CheckpointStore(config, std::move(client), stop, timeout));
}

CheckpointStore::CheckpointStore(const Config& config, std::unique_ptr<Client> client,
                                 const StopFlag& stop, absl::Duration timeout)
    : config_(config.kafka()),
      stop_(stop),
      timeout_(timeout),
      client_(std::move(client)),
      admin_(*client_, stop, timeout),
      log_(config.name()) {}

absl::StatusOr<bool> CheckpointStore::FindTopic() {
  if (topic_found_) return true;
  ASSIGN_OR_RETURN(const TopicInfo info, admin_.Describe(topic()));
  brokers_ = info.brokers;
  if (info.partitions == 0) return false;
  absl::StatusOr<Properties> settings = admin_.Settings(topic());
  if (AccessError.Is(settings.status())) {
    LOG(WARNING) << "cannot check that topic " << Quoted(topic())
                 << " is compacted: grant DescribeConfigs on it";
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

absl::Status CheckpointStore::EnsureTopic() {
  ASSIGN_OR_RETURN(const bool found, FindTopic());
  if (found) return absl::OkStatus();
  const int replicas = std::clamp(brokers_, 1, 3);
  Properties settings = TopicSettings();
  settings["min.insync.replicas"] = replicas == 3 ? "2" : "1";
  absl::Status created = admin_.Create(topic(), 1, replicas, settings);
  // Managed services have rules of their own for the rest.
  if (ConfigError.Is(created))
    created = admin_.Create(topic(), 1, 0, {{"cleanup.policy", "compact"}});
  RETURN_IF_ERROR(created);
  ASSIGN_OR_RETURN(const TopicInfo info, admin_.AwaitTopic(topic(), timeout_));
  if (info.partitions == 0) return Outage("new topic %s did not appear in time", Quoted(topic()));
  topic_found_ = true;
  return absl::OkStatus();
}

absl::Status CheckpointStore::ReadOne(absl::Duration timeout) {
  ASSIGN_OR_RETURN(const Reader::Message* const message, reader_->Next(timeout));
  if (message == nullptr) return absl::OkStatus();
  if (!message->at_end) log_.Apply(message->record);
  next_offset_ = message->next_offset();
  return absl::OkStatus();
}

absl::Status CheckpointStore::ReadTo(int64_t end_offset) {
  if (reader_ == nullptr && next_offset_ < end_offset) {
    ASSIGN_OR_RETURN(reader_, Reader::Open(config_));
    RETURN_IF_ERROR(
        reader_->Start(topic(), 0, next_offset_ > 0 ? next_offset_ : Reader::kBeginning));
  }
  // The end of what is committed is not the end: an open transaction hides all that follows it.
  for (absl::Time moved = MonotonicNow(); next_offset_ < end_offset;) {
    const int64_t before = next_offset_;
    RETURN_IF_ERROR(ReadOne(kSlice));
    if (stop_.raised()) return Outage("interrupted");
    if (next_offset_ != before) moved = MonotonicNow();
    if (MonotonicNow() - moved > timeout_) {
      return Outage("could not read topic %s to its end", Quoted(topic()))
          .Hint("A crashed relay's open transaction holds readers back for up to a minute.");
    }
  }
  return log_.Check();
}

absl::StatusOr<relay::ControlState> CheckpointStore::Read() {
  ASSIGN_OR_RETURN(const bool found, FindTopic());
  // Compaction during the first pass can remove a checkpoint whose successor lies past its end.
  for (int pass = 0; found && pass < 2 && (pass == 0 || !log_.state().checkpoint); ++pass) {
    ASSIGN_OR_RETURN(const OffsetRange offsets, admin_.Offsets(topic(), 0));
    RETURN_IF_ERROR(ReadTo(offsets.end));
  }
  return log_.state();
}

absl::Status CheckpointStore::Append(const std::vector<ControlLog::Entry>& entries) {
  RETURN_IF_ERROR(EnsureTopic());
  // It is kept only while it is known to be sound.
  std::unique_ptr<Producer> writer = std::move(writer_);
  if (writer == nullptr) {
    ASSIGN_OR_RETURN(writer, Producer::Open(config_, wakeup_, {}));
    RETURN_IF_ERROR(writer->UseControlTopic(topic(), stop_));
  }
  for (const ControlLog::Entry& entry : entries)
    RETURN_IF_ERROR(writer->SendControl(entry.ToRecord(topic()), 0));
  relay::Deliveries deliveries;
  const absl::Time deadline = MonotonicNow() + timeout_;
  while (deliveries.acked.size() < entries.size()) {
    if (stop_.raised()) return Outage("interrupted");
    if (MonotonicNow() > deadline) {
      return Outage("could not write to topic %s in time", Quoted(topic()))
          .Hint("Check that it has a leader and enough replicas in sync.");
    }
    wakeup_.WaitUntil(MonotonicNow() + kSlice);
    writer->Poll(deliveries);
    if (Undeliverable.Is(deliveries.failure))
      return Failure("could not write a checkpoint: %s", MessageOf(deliveries.failure));
    RETURN_IF_ERROR(deliveries.failure);
  }
  writer_ = std::move(writer);
  return absl::OkStatus();
}

absl::Status CheckpointStore::Write(const ControlRecord& record) {
  return Append({log_.Encode(record)});
}

absl::StatusOr<uint64_t> CheckpointStore::Claim() {
  RETURN_IF_ERROR(Write({}));
  const int64_t end = writer_->last_offset() + 1;
  RETURN_IF_ERROR(ReadTo(end));
  // Offsets start afresh in a topic that was mirrored from another cluster.
  return std::max<uint64_t>(end, log_.state().checkpoint.value_or(Checkpoint()).generation() + 1);
}

absl::Status CheckpointStore::Tidy() {
  const std::vector<ControlLog::Entry> tombstones = log_.Superseded();
  return tombstones.empty() ? absl::OkStatus() : Append(tombstones);
}

absl::Status CheckpointStore::FollowOrders(const std::function<void(relay::Orders)>& changed) {
  writer_.reset();
  reader_.reset();
  ASSIGN_OR_RETURN(reader_, Reader::Open(config_, absl::Seconds(5)));
  reader_->NotifyOnArrival(wakeup_);
  RETURN_IF_ERROR(reader_->Start(topic(), 0, next_offset_));
  uint64_t version = log_.orders_version();
  while (!stop_.raised()) {
    wakeup_.Clear();
    for (bool more = true; more;) {
      ASSIGN_OR_RETURN(const Reader::Message* const message, reader_->Next(absl::ZeroDuration()));
      more = message != nullptr;
      if (more && !message->at_end) log_.Apply(message->record);
    }
    if (std::exchange(version, log_.orders_version()) != log_.orders_version())
      changed(log_.state().orders);
    client_->NextDeliveries();
    std::array descriptors = {pollfd{wakeup_.fd(), POLLIN}, pollfd{stop_.fd(), POLLIN}};
    PollUntil(descriptors, MonotonicNow() + absl::Seconds(5));
  }
  return absl::OkStatus();
}

}  // namespace walpost::kafka
