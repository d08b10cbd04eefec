#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "format/buffer.h"
#include "format/pattern.h"
#include "outbox/column_finder.h"

namespace walpost {
class OutboxConfig;
}

namespace walpost::outbox {

// Whether Kafka accepts this as a topic's name.
bool IsLegalTopic(std::string_view name);
inline constexpr std::string_view kTopicRule =
    "Kafka allows 1 to 249 letters, digits, dots, hyphens and underscores.";

// Chooses a row's topic, by outbox.topic or outbox.route. Each table binds a copy.
class Router {
 public:
  static absl::StatusOr<Router> Create(const OutboxConfig& config);
  absl::Status Bind(ColumnFinder& columns);

  // The topic lives until the next call, and may be illegal. The error is Undeliverable.
  absl::Status Route(Row row, std::string_view& topic);
  // What the last row was routed by: the topic, before any regex.
  std::string_view value() const { return value_.view(); }

 private:
  struct Piece {
    std::string literal;
    std::string column;  // Follows the literal, if there is one.
    int index = -1;
  };

  absl::Status ReadTemplate(std::string_view text);

  std::string_view key_;
  std::vector<Piece> pieces_;
  std::optional<format::Rewrite> rewrite_;
  format::Buffer value_;
};

}  // namespace walpost::outbox
