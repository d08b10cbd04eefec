#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/text.h"

namespace walpost::outbox {

// The topics that a destination takes events for. By default, any.
struct TopicRules {
  struct Reserved {
    std::string topic;
    const char* holds = "";
  };

  // The error is Undeliverable.
  absl::Status Check(std::string_view topic) const {
    if (!is_legal(topic)) [[unlikely]]
      return Undeliverable("%s is not a legal topic name", Quoted(topic)).Detail("%s", rule);
    for (const Reserved& own : reserved) {
      if (topic == own.topic) [[unlikely]] {
        return Undeliverable("topic %s holds walpost's %s, and takes no events", Quoted(topic),
                             own.holds);
      }
    }
    return absl::OkStatus();
  }

  // The same for a topic that an operator has typed, with a ConfigError.
  absl::Status CheckTyped(std::string_view topic) const {
    absl::Status fault = Check(topic);
    if (fault.ok()) return fault;
    return ConfigError("%s", MessageOf(fault)).Detail("%s", DetailOf(fault));
  }

  bool (*is_legal)(std::string_view) = [](std::string_view) { return true; };
  const char* rule = "";  // Says which are legal.
  std::vector<Reserved> reserved;
};

}  // namespace walpost::outbox
