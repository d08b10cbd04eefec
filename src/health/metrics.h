#pragma once

#include <string>

#include "outbox/encrypted_fields.h"
#include "relay/progress.h"
#include "walpost/report/operations.pb.h"

namespace walpost::health {

// In Prometheus's text format. A figure that is not known is left out, never given as zero.
std::string MetricsText(const report::RelayStatus& status, const relay::LatencyHistogram& latency,
                        const outbox::EncryptedFields& fields);

}  // namespace walpost::health
