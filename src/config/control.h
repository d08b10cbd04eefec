#pragma once

#include <string>

#include "absl/time/time.h"

namespace walpost {
class Config;
}

namespace walpost::config {

// Only Kafka can be read back. With any other destination, receipts alone tell what was sent.
bool SendsToKafka(const Config& config);
// How the store records the destination. Empty for Kafka.
std::string DestinationKey(const Config& config);
// Whether the control store is PostgreSQL's, and not Kafka's.
bool StoresInPostgres(const Config& config);

// receipts.keep, lengthened so that a row's receipt outlasts the row.
absl::Duration ReceiptsLifetime(const Config& config);

}  // namespace walpost::config
