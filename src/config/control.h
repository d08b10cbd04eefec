#pragma once

#include <string>

#include "absl/time/time.h"

namespace walpost {
class Config;
}

namespace walpost::config {

// receipts.keep, lengthened so that a row's receipt outlasts the row.
absl::Duration ReceiptsLifetime(const Config& config);

}  // namespace walpost::config
