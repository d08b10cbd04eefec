#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/wakeup.h"
#include "config/provider.h"
#include "walpost/report/inbox.pb.h"

namespace walpost::inbox {

struct Options {
  std::vector<std::string> topics;
  bool create_table = false;
  bool until_caught_up = false;
  std::set<std::string> skips;  // Records to pass over, as topic:partition:offset.
  std::optional<absl::Duration> prune_after;
};

// Copies the topics into the inbox table, each event once, and outlasts outages.
absl::StatusOr<report::InboxReport> RunInbox(const ConfigProvider& provider, const Options& options,
                                             const StopFlag& stop);

}  // namespace walpost::inbox
