#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"

namespace walpost {
class Config;
}

namespace walpost::config {

// Reports each value that has the right type but cannot work, or would break a guarantee.
void CheckValues(const Config& config,
                 const std::function<void(const std::string& key, const absl::Status&)>& report);

}  // namespace walpost::config
