#pragma once

#include <functional>

#include "absl/status/statusor.h"

namespace walpost {

class Config;

// Gives the configuration with its references read anew, for whoever reconnects. Any thread may
// call it.
using ConfigProvider = std::function<absl::StatusOr<Config>()>;

}  // namespace walpost
