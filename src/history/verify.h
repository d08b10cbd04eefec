#pragma once

#include <optional>

#include "command/connections.h"
#include "walpost/report/history.pb.h"

namespace walpost::history {

struct VerifyOptions {
  std::optional<absl::Time> since;
  bool repair = false;
  bool unproven = false;       // The repair sends those too.
  bool receipts_only = false;  // Holds ids against the receipts, and reads no topic.
};

// Compares the retained rows with Kafka, beside a running relay or without one. The result is
// whether it could; `verdict` is then whether all is well.
absl::StatusOr<report::VerifyReport> Verify(Connections& connections, const VerifyOptions& options,
                                            absl::Status& verdict);

}  // namespace walpost::history
