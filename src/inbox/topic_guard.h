#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "inbox/store.h"
#include "kafka/admin.h"
#include "kafka/reader.h"

namespace walpost::inbox {

// Keeps an offset from being used on any topic but the one that it came from: a topic that is
// deleted and made again has the old name and other records.
//
// A topic is known by its id. Where there is none to compare, a record that the inbox has stored
// must still be in its place. Lasts for one spell of being connected.
class TopicGuard {
 public:
  // All must outlive this.
  TopicGuard(const KafkaConfig& config, kafka::Admin& admin, Store& store, const StopFlag& stop)
      : config_(config), admin_(admin), store_(store), stop_(stop) {}

  // Call before reading a topic, and from time to time after. Offsets that are another topic's are
  // a ContinuityError. A change under our feet is an Outage, so that the next spell judges it.
  absl::Status Check(const kafka::TopicInfo& topic, const Offsets& stored);
  // Call between fetching a batch and storing it. Fails likewise.
  absl::Status Confirm(std::span<const Entry> entries, const Offsets& next);

  const TopicIds& ids() const { return ids_; }

 private:
  struct Watch {
    Landmark landmark;
    absl::Time check_at = absl::InfinitePast();
    // Only a landmark that has been checked gives way to a later one, or a record of a new topic
    // could come to vouch for it.
    bool checked = false;
  };

  absl::Status Admit(const kafka::TopicInfo& topic, const Offsets& stored);
  absl::Status ConfirmId(const std::string& topic);
  absl::Status CheckLandmark(const Partition& partition, const Landmark& landmark);

  const KafkaConfig& config_;
  kafka::Admin& admin_;
  Store& store_;
  const StopFlag& stop_;
  TopicIds ids_;
  std::map<Partition, Watch> watches_;  // Of topics with no id.
  std::unique_ptr<kafka::Reader> reader_;
};

}  // namespace walpost::inbox
