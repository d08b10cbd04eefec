#pragma once

#include <string>
#include <string_view>

#include "outbox/topic_rules.h"

namespace walpost {
class Config;
}

namespace walpost::kafka {

bool IsTopicName(std::string_view name);
inline constexpr const char* kTopicNameRule =
    "Kafka allows 1 to 249 letters, digits, dots, hyphens and underscores.";

// kafka.receipts_topic, or else such as walpost.receipts.<name>.
std::string ReceiptsTopic(const Config& config);

outbox::TopicRules EventTopicRules(const Config& config);

}  // namespace walpost::kafka
