#include "kafka/topic_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "walpost/config.pb.h"

namespace walpost::kafka {
namespace {

constexpr size_t kLongestTopic = 249;

}  // namespace

bool IsTopicName(std::string_view name) {
  const auto is_legal = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= kLongestTopic && name != "." && name != ".." &&
         std::ranges::all_of(name, is_legal);
}

std::string ReceiptsTopic(const Config& config) {
  if (!config.kafka().receipts_topic().empty()) return config.kafka().receipts_topic();
  // Keeping the prefix lets an ACL that is granted on it cover both topics.
  absl::string_view stem = config.kafka().checkpoint_topic();
  const char* const word = absl::ConsumeSuffix(&stem, "checkpoints") ? "receipts." : ".receipts.";
  std::string topic = std::string(stem) + word + config.name();
  std::ranges::replace_if(
      topic, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '_'; }, '-');
  return topic.substr(0, kLongestTopic);
}

outbox::TopicRules EventTopicRules(const Config& config) {
  return {
      IsTopicName,
      kTopicNameRule,
      {{config.kafka().checkpoint_topic(), "checkpoints"}, {ReceiptsTopic(config), "receipts"}}};
}

}  // namespace walpost::kafka
