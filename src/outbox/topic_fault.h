#pragma once

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace walpost::outbox {

inline constexpr const char* kTopicFaultPayload = "topic";

// Marks an error, if it is one, as that of a record which lacks nothing but a usable topic.
inline absl::Status AsTopicFault(absl::Status status) {
  if (!status.ok()) [[unlikely]]
    status.SetPayload(kTopicFaultPayload, absl::Cord());
  return status;
}

inline bool IsTopicFault(const absl::Status& status) {
  return status.GetPayload(kTopicFaultPayload).has_value();
}

}  // namespace walpost::outbox
