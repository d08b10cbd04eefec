#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "format/buffer.h"
#include "format/pattern.h"
#include "outbox/column_finder.h"
#include "outbox/topic_rules.h"

namespace walpost {
class OutboxConfig;
}

namespace walpost::outbox {

// Chooses a row's topic, by outbox.topic or outbox.route. Each table binds a copy.
class Router {
 public:
  static absl::StatusOr<Router> Create(const OutboxConfig& config, const TopicRules& topics);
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

  absl::Status ReadTemplate(std::string_view text, const TopicRules& topics);

  std::string_view key_;
  std::vector<Piece> pieces_;
  std::optional<format::Rewrite> rewrite_;
  format::Buffer value_;
};

}  // namespace walpost::outbox
