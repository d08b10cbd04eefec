#include "inbox/topic_guard.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "postgres/quote.h"

namespace walpost::inbox {
namespace {

constexpr absl::Duration kLandmarkInterval = absl::Seconds(1);
// Fetching landmarks gets one part in this many of the time.
constexpr int kLandmarkShare = 10;

absl::Status Replaced(const std::string& topic, const std::string& evidence) {
  return ContinuityError("topic %s is not the one that the inbox was reading", Quoted(topic))
      .Detail("%s, so it was made anew. Any record of the old one that was not read is gone.",
              evidence)
      .Hint(
          "Have the producer replay what is missing. To read the new topic from its start, run "
          "DELETE FROM inbox_offsets WHERE topic = %s.",
          postgres::Literal(topic));
}

absl::Status Deleted(const std::string& topic) {
  return Outage("topic %s was deleted while it was being read", Quoted(topic));
}

}  // namespace

absl::Status TopicGuard::Check(const kafka::TopicInfo& topic, const Offsets& stored) {
  if (ids_.contains(topic.name))
    return topic.partitions == 0 ? Deleted(topic.name) : ConfirmId(topic.name);
  return topic.partitions == 0 ? absl::OkStatus() : Admit(topic, stored);
}

absl::Status TopicGuard::Admit(const kafka::TopicInfo& topic, const Offsets& stored) {
  ASSIGN_OR_RETURN(const std::string id, admin_.TopicId(topic.name));
  ASSIGN_OR_RETURN(const std::set<std::string> stored_ids, store_.ReadTopicIds(topic.name));
  bool unproven = false;
  for (const std::string& stored_id : stored_ids) {
    if (id.empty() || stored_id.empty()) {
      unproven = true;
    } else if (stored_id != id) {
      return Replaced(topic.name,
                      absl::StrFormat("Its id is %s, not %s", id, Printable(stored_id)));
    }
  }
  if (unproven) {
    ASSIGN_OR_RETURN(Landmarks landmarks, store_.ReadLandmarks(topic.name));
    for (const auto& [partition, offset] : stored) {
      if (partition.first != topic.name || offset == 0) continue;
      if (partition.second >= topic.partitions)
        return Replaced(topic.name, absl::StrFormat("It has no partition %d", partition.second));
      const auto landmark = landmarks.find(partition);
      if (landmark == landmarks.end() || landmark->second.offset >= offset) continue;
      RETURN_IF_ERROR(CheckLandmark(partition, landmark->second));
      if (id.empty()) watches_[partition] = {landmark->second};
    }
    if (!id.empty()) RETURN_IF_ERROR(store_.SetTopicId(topic.name, id));
  }
  ids_[topic.name] = id;
  return absl::OkStatus();
}

absl::Status TopicGuard::ConfirmId(const std::string& topic) {
  if (ids_[topic].empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string id, admin_.TopicId(topic));
  return id == ids_[topic] ? absl::OkStatus() : Deleted(topic);
}

// librdkafka follows a name to a new topic and fetches on from the same offset. Ids are never used
// twice, so one that is still the same after a fetch was the same during it.
absl::Status TopicGuard::Confirm(std::span<const Entry> entries, const Offsets& next) {
  std::set<std::string> topics;
  for (const auto& [partition, offset] : next) {
    if (topics.insert(partition.first).second) RETURN_IF_ERROR(ConfirmId(partition.first));
    const auto found = watches_.find(partition);
    const absl::Time start = MonotonicNow();
    if (found == watches_.end() || start < found->second.check_at) continue;
    Watch& watch = found->second;
    RETURN_IF_ERROR(CheckLandmark(partition, watch.landmark));
    const absl::Duration round = (MonotonicNow() - start) * std::ssize(watches_);
    watch.check_at = start + std::max(kLandmarkInterval, kLandmarkShare * round);
    watch.checked = true;
  }
  if (std::ranges::none_of(topics, [&](const std::string& topic) { return ids_[topic].empty(); }))
    return absl::OkStatus();
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (!ids_[entry->topic].empty()) continue;
    const auto [watch, is_new] = watches_.try_emplace({entry->topic, entry->partition});
    if (is_new || std::exchange(watch->second.checked, false))
      watch->second.landmark = {entry->offset, {entry->source, entry->id}};
  }
  return absl::OkStatus();
}

// A landmark that has expired or been compacted away shows nothing.
absl::Status TopicGuard::CheckLandmark(const Partition& partition, const Landmark& landmark) {
  const std::string& topic = partition.first;
  const int number = partition.second;
  ASSIGN_OR_RETURN(const kafka::OffsetRange range, admin_.Offsets(topic, number));
  if (landmark.offset < range.first) return absl::OkStatus();
  if (landmark.offset >= range.end) {
    return Replaced(topic, absl::StrFormat("Partition %d ends before offset %d, which was read",
                                           number, landmark.offset));
  }
  if (reader_ == nullptr) {
    ASSIGN_OR_RETURN(reader_, kafka::Reader::Open(config_));
  }
  RETURN_IF_ERROR(reader_->Start(topic, number, landmark.offset));
  const absl::Cleanup stop_reading = [&] { reader_->Stop(topic, number); };
  const kafka::Reader::Message* message = nullptr;
  for (const absl::Time deadline = MonotonicNow() + kafka::kDefaultTimeout; message == nullptr;) {
    if (stop_.raised() || MonotonicNow() > deadline)
      return Outage("could not read partition %d of topic %s", number, Quoted(topic));
    ASSIGN_OR_RETURN(message, reader_->Next(absl::Milliseconds(100)));
  }
  if (message->at_end || message->offset != landmark.offset) return absl::OkStatus();
  const Identity found = IdentityOf(message->record);
  if (found == landmark.identity) return absl::OkStatus();
  // The landmark may itself be from an earlier topic, if all that came since were duplicates.
  ASSIGN_OR_RETURN(const bool known, store_.Has(topic, found));
  if (known) return absl::OkStatus();
  return Replaced(topic,
                  absl::StrFormat("Offset %d of partition %d holds another event than it did",
                                  landmark.offset, number));
}

}  // namespace walpost::inbox
