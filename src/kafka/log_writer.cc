#include "kafka/log_writer.h"

#include <algorithm>

#include "base/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {

outbox::Record ToRecord(const relay::ControlRecords::Entry& entry, std::string_view topic) {
  return {.topic = topic,
          .key = entry.key,
          .value = entry.value.empty() ? Bytes() : entry.value,
          .partition = 0};
}

absl::Status CreateLog(Admin& admin, const std::string& topic, Properties settings,
                       const std::string& essential) {
  ASSIGN_OR_RETURN(TopicInfo info, admin.Describe(topic));
  const int replicas = std::clamp(info.brokers, 1, 3);
  settings["min.insync.replicas"] = replicas == 3 ? "2" : "1";
  absl::Status created = admin.Create(topic, 1, replicas, settings);
  if (ConfigError.Is(created))
    created = admin.Create(topic, 1, 0, {{essential, settings[essential]}});
  RETURN_IF_ERROR(created);
  ASSIGN_OR_RETURN(info, admin.AwaitTopic(topic, kDefaultTimeout));
  if (info.partitions == 0) return Outage("new topic %s did not appear in time", Quoted(topic));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> LogWriter::Append(const std::string& topic,
                                          std::span<const relay::ControlRecords::Entry> entries) {
  // It is kept only while it is known to be sound.
  std::unique_ptr<Producer> producer = std::move(producer_);
  if (producer == nullptr) {
    // A topic that the broker made by itself would have the wrong settings.
    ASSIGN_OR_RETURN(producer, Producer::Open(config_, wakeup_, {.creates_topics = false}));
  }
  for (const relay::ControlRecords::Entry& entry : entries)
    RETURN_IF_ERROR(producer->SendOwn(ToRecord(entry, topic), stop_));
  relay::Deliveries deliveries;
  const absl::Time deadline = MonotonicNow() + timeout_;
  while (deliveries.acked.size() < entries.size()) {
    if (stop_.raised()) return Outage("interrupted");
    if (MonotonicNow() > deadline) {
      return Outage("could not write to topic %s in time", Quoted(topic))
          .Hint("Check that it has a leader and enough replicas in sync.");
    }
    wakeup_.WaitUntil(MonotonicNow() + absl::Milliseconds(50));
    producer->Poll(deliveries);
    if (Undeliverable.Is(deliveries.failure))
      return Failure("could not write to topic %s: %s", Quoted(topic),
                     MessageOf(deliveries.failure));
    RETURN_IF_ERROR(deliveries.failure);
  }
  producer_ = std::move(producer);
  return producer_->last_offset();
}

}  // namespace walpost::kafka
