#pragma once

#include <memory>
#include <span>
#include <string>

#include "kafka/admin.h"
#include "kafka/producer.h"
#include "relay/control_records.h"

namespace walpost::kafka {

// The record views both arguments.
outbox::Record ToRecord(const relay::ControlRecords::Entry& entry, std::string_view topic);

// Creates a topic of one partition, as durable as the cluster allows. Where a service refuses
// `settings`, only the `essential` one is asked for.
absl::Status CreateLog(Admin& admin, const std::string& topic, Properties settings,
                       const std::string& essential);

// Appends to the first partition of walpost's own topics, and waits for the acknowledgements.
class LogWriter {
 public:
  // `config` and `stop` must outlive it.
  LogWriter(const KafkaConfig& config, const StopFlag& stop, absl::Duration timeout)
      : config_(config), stop_(stop), timeout_(timeout) {}

  // Gives the last entry's offset. The topic must exist.
  absl::StatusOr<int64_t> Append(const std::string& topic,
                                 std::span<const relay::ControlRecords::Entry> entries);

 private:
  const KafkaConfig& config_;
  const StopFlag& stop_;
  const absl::Duration timeout_;
  Wakeup wakeup_;
  std::unique_ptr<Producer> producer_;
};

}  // namespace walpost::kafka
