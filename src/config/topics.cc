#include "config/topics.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "config/duration.h"
#include "walpost/config.pb.h"

namespace walpost::config {

std::string ReceiptsTopic(const Config& config) {
  constexpr size_t kLongestTopic = 249;
  if (!config.kafka().receipts_topic().empty()) return config.kafka().receipts_topic();
  // Keeping the prefix lets an ACL that is granted on it cover both topics.
  absl::string_view stem = config.kafka().checkpoint_topic();
  const char* const word = absl::ConsumeSuffix(&stem, "checkpoints") ? "receipts." : ".receipts.";
  std::string topic = std::string(stem) + word + config.name();
  std::ranges::replace_if(
      topic, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '_'; }, '-');
  return topic.substr(0, kLongestTopic);
}

absl::Duration ReceiptsLifetime(const Config& config) {
  const absl::Duration keep = ToDuration(config.receipts().keep());
  if (!config.retention().has_older_than()) return keep;
  return std::max(keep, ToDuration(config.retention().older_than()) + absl::Hours(7 * 24));
}

}  // namespace walpost::config
