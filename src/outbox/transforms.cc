#include "outbox/transforms.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "outbox/column_encoder.h"

namespace walpost::outbox {
namespace {

using Transform = OutboxConfig::Transform;

// A UUID of version 7.
std::string NewRunId() {
  std::random_device random;
  const auto millis = static_cast<uint64_t>(absl::ToUnixMillis(absl::Now()));
  return absl::StrFormat("%08x-%04x-7%03x-%04x-%04x%08x", millis >> 16, millis & 0xFFFF,
                         random() & 0xFFF, 0x8000 | (random() & 0x3FFF), random() & 0xFFFF,
                         random());
}

const char* MissingKey(const Transform& spec) {
  if (spec.action() == Transform::UNSET) return "action";
  if (spec.action() == Transform::RENAME_TOPIC && spec.regex().empty()) return "regex";
  if (spec.action() == Transform::ADD_HEADER && spec.header().empty()) return "header";
  if (spec.action() == Transform::DROP_HEADERS && spec.headers().empty()) return "headers";
  // Without a condition it would throw every event away.
  const Transform::Condition& when = spec.when();
  const bool always = when.topic().empty() && when.header().empty() && !when.tombstone();
  return spec.action() == Transform::DROP && always ? "when" : nullptr;
}

}  // namespace

absl::StatusOr<Transforms::Step> Transforms::Compile(const Transform& spec,
                                                     const OutboxConfig& config) {
  if (const char* key = MissingKey(spec)) return ConfigError("the key %s is not set", key);
  Step step{.spec = spec};
  if (!spec.when().topic().empty()) {
    ASSIGN_OR_RETURN(step.topic_pattern, format::Pattern::Compile(spec.when().topic()));
  }
  if (spec.action() == Transform::RENAME_TOPIC) {
    ASSIGN_OR_RETURN(step.rewrite, format::Rewrite::Compile(spec.regex(), spec.replacement()));
  }
  step.header_value = EncodeHeaderLiteral(spec.value(), config);
  return step;
}

absl::StatusOr<Transforms> Transforms::Create(const OutboxConfig& config) {
  Transforms transforms;
  const auto add_context = [&](std::string_view name, std::string_view value) {
    Step& step = transforms.steps_.emplace_back();
    step.spec.set_action(Transform::ADD_HEADER);
    step.spec.set_header(std::string("__debezium.context.").append(name));
    step.header_value = EncodeHeaderText(value, config);
  };
  if (config.context_headers()) {
    add_context("connectorLogicalName", config.source_name());
    add_context("taskId", "0");
    add_context("connectorName", "postgresql");
    add_context("runId", NewRunId());
  }
  transforms.context_steps_ = transforms.steps_.size();
  if (std::ranges::count(config.transforms(), Transform::ROUTE, &Transform::action) == 0) {
    transforms.steps_.emplace_back().spec.set_action(Transform::ROUTE);
  }
  for (int i = 0; i < config.transforms_size(); ++i) {
    absl::StatusOr<Step> step = Compile(config.transforms(i), config);
    if (!step.ok()) {
      return WithContext(step.status(), absl::StrCat("step ", i + 1, " of outbox.transforms"));
    }
    transforms.steps_.push_back(*std::move(step));
  }
  return transforms;
}

bool Transforms::Applies(const Step& step, const Record& record, bool is_tombstone) {
  const Transform::Condition& when = step.spec.when();
  const bool holds =
      (!when.tombstone() || is_tombstone) &&
      (when.header().empty() ||
       std::ranges::count(record.headers, std::string_view(when.header()), &Header::name) > 0) &&
      (!step.topic_pattern || step.topic_pattern->Matches(record.topic));
  return holds != when.negate();
}

absl::Status Transforms::Apply(Step& step, Record& record) {
  const Transform& spec = step.spec;
  if (step.rewrite) {
    ASSIGN_OR_RETURN(record.topic, step.rewrite->Apply(record.topic));
  } else if (spec.action() == Transform::ADD_HEADER) {
    record.headers.push_back({spec.header(), step.header_value});
  } else if (spec.action() == Transform::DROP_HEADERS) {
    std::erase_if(record.headers, [&](const Header& header) {
      return std::find(spec.headers().begin(), spec.headers().end(), header.name) !=
             spec.headers().end();
    });
  } else if (spec.action() == Transform::DROP) {
    record.filtered = true;
  }
  return absl::OkStatus();
}

absl::StatusOr<Transforms::Fate> Transforms::RunUntilRouted(Record& record, bool is_message) {
  for (rest_ = is_message ? context_steps_ : 0; rest_ < steps_.size();) {
    Step& step = steps_[rest_++];
    if (!Applies(step, record, false)) continue;
    if (step.spec.action() == Transform::ROUTE) return Fate::kRouted;
    RETURN_IF_ERROR(Apply(step, record));
    if (record.filtered) return Fate::kDropped;
  }
  return Fate::kUnrouted;
}

absl::Status Transforms::RunRest(Record& record, bool is_tombstone) {
  for (size_t i = rest_; i < steps_.size() && !record.filtered; ++i) {
    if (Applies(steps_[i], record, is_tombstone)) RETURN_IF_ERROR(Apply(steps_[i], record));
  }
  return absl::OkStatus();
}

}  // namespace walpost::outbox
