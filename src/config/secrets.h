#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace walpost {
class Config;
}

namespace walpost::config {

inline constexpr std::string_view kMask = "********";

// Every secret in the configuration, longest first, for scrubbing text that libraries produce.
std::vector<std::string> SecretsOf(const Config& config);

// Whether the value of a librdkafka property is known to be no secret.
bool IsPublicProperty(const std::string& name);

}  // namespace walpost::config
