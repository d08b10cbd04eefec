#pragma once

#include "absl/status/status.h"
#include "outbox/row.h"

namespace walpost {
class OutboxConfig;
}

namespace walpost::setup {

// Fills in the topic, columns and headers that a table's column names suggest. A key that differs
// from its default was set by the user, and stays. Where the table leaves a choice, or lacks
// something essential, the ConfigError names the key to set.
absl::Status RecogniseLayout(const outbox::TableShape& shape, OutboxConfig& config);

}  // namespace walpost::setup
