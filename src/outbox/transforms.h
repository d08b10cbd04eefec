#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "format/pattern.h"
#include "outbox/record.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::outbox {

// Runs outbox.transforms. The steps before routing see nothing of a row, so they run once for a
// table, on a copy of this that then serves its events. Records view that copy.
class Transforms {
 public:
  enum class Fate : uint8_t { kRouted, kDropped, kUnrouted };

  static absl::StatusOr<Transforms> Create(const OutboxConfig& config);

  // The record comes with its source's name for a topic, and leaves with the headers that each
  // event starts with.
  absl::StatusOr<Fate> RunUntilRouted(Record& record, bool is_message);

  bool has_rest() const { return rest_ < steps_.size(); }
  absl::Status RunRest(Record& record, bool is_tombstone);

 private:
  struct Step {
    OutboxConfig::Transform spec;
    std::optional<format::Pattern> topic_pattern;
    std::optional<format::Rewrite> rewrite;
    std::string header_value;
  };

  static absl::StatusOr<Step> Compile(const OutboxConfig::Transform& spec,
                                      const OutboxConfig& config);
  static bool Applies(const Step& step, const Record& record, bool is_tombstone);
  static absl::Status Apply(Step& step, Record& record);

  std::vector<Step> steps_;
  size_t context_steps_ = 0;  // These come first, and pass over logical messages.
  size_t rest_ = 0;
};

}  // namespace walpost::outbox
