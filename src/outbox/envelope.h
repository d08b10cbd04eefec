#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "outbox/column_finder.h"
#include "outbox/mapper.h"

namespace walpost {
class OutboxConfig;
}

namespace walpost::outbox {

inline constexpr std::string_view kContentTypeHeader = "content-type";
inline constexpr std::string_view kEventContentType =
    "application/x-protobuf; messageType=walpost.Event";

// Puts a finished record into the standard form that outbox.envelope names.
class Envelope {
 public:
  // Null if there is none. `content_type` is that of the values that Wrap will be given.
  static absl::StatusOr<std::unique_ptr<Envelope>> Bind(const OutboxConfig& config,
                                                        std::string_view content_type,
                                                        ColumnFinder& columns);
  virtual ~Envelope() = default;

  // The record then views this envelope too, until the next call. The error is Undeliverable.
  virtual absl::Status Wrap(Row row, const Commit& commit, Record& record) = 0;
};

}  // namespace walpost::outbox
