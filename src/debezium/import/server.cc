#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "debezium/import/shapes.h"

namespace walpost::debezium {
namespace {

constexpr size_t kNone = std::string::npos;
constexpr std::array kSections = {"debezium.source.", "debezium.sink.", "debezium.format.",
                                  "debezium.transforms", "debezium.predicates"};

// Quarkus's ${name} and ${name:default}, where a name is a variable or another property.
class Expressions {
 public:
  Expressions(const Options& properties, const config::Environment& environment)
      : properties_(&properties), environment_(&environment) {}

  // Yields text with walpost's references for variables.
  absl::StatusOr<std::string> Expand(std::string_view text, size_t depth = 0) {
    work_ += text.size() + 1;
    if (depth > config::kDeepestNesting || work_ > 4 * config::kLargestFile) {
      return ConfigError("its ${...} expressions refer to each other without end");
    }
    std::string out;
    std::string literal;
    while (!text.empty()) {
      const bool escaped = text.starts_with("$${") || text.starts_with("\\${");
      if (escaped || !text.starts_with("${")) {
        literal += text[escaped ? 1 : 0];
        text.remove_prefix(escaped ? 2 : 1);
        continue;
      }
      const size_t end = ClosingBrace(text);
      if (end == kNone) return ConfigError("an expression lacks its closing brace");
      ASSIGN_OR_RETURN(const std::string value, Evaluate(text.substr(2, end - 2), depth + 1));
      out += config::EscapeReferences(std::exchange(literal, "")) + value;
      text.remove_prefix(end + 1);
    }
    return out + config::EscapeReferences(literal);
  }

 private:
  static size_t ClosingBrace(std::string_view text) {
    int open = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] == '{') ++open;
      if (text[at] == '}' && --open == 0) return at;
    }
    return kNone;
  }

  absl::StatusOr<std::string> Evaluate(std::string_view expression, size_t depth) {
    const size_t colon = expression.find(':');
    const std::string name(expression.substr(0, colon));
    const std::string variable = environment_->contains(name) ? name : VariableName(name);
    if (!environment_->contains(variable)) {
      if (properties_->contains(name)) return Expand(properties_->at(name).value, depth);
      if (colon != kNone) return Expand(expression.substr(colon + 1), depth);
    }
    return "${env:" + variable + "}";
  }

  const Options* properties_;
  const config::Environment* environment_;
  size_t work_ = 0;
};

// The production profile beats plain properties, and variables beat both.
void ApplyOverrides(Options& properties, const config::Environment& environment) {
  constexpr std::string_view kProfile = "%prod.";
  for (const auto& [name, option] : Options(properties)) {
    if (name.starts_with('%')) properties.erase(name);
    if (name.starts_with(kProfile)) properties[name.substr(kProfile.size())] = option;
  }
  for (const auto& [variable, value] : environment) {
    const std::string name = absl::StrReplaceAll(absl::AsciiStrToLower(variable), {{"_", "."}});
    for (const char* section : kSections) {
      if (!name.starts_with(section)) continue;
      const bool has_expression = value.find("${") != kNone;
      properties[name] = {variable, "environment", has_expression ? value : "${" + variable + "}"};
    }
  }
}

void Move(Options& from, const std::string& prefix, const std::string& renamed, Options& to) {
  for (auto next = from.lower_bound(prefix); next != from.end() && next->first.starts_with(prefix);
       next = from.erase(next)) {
    to[renamed + next->first.substr(prefix.size())] = next->second;
  }
}

}  // namespace

absl::StatusOr<Deployment> ReadServer(Options properties, const config::Environment& environment) {
  ApplyOverrides(properties, environment);
  const Options written = properties;
  Expressions expressions(written, environment);
  for (auto& [name, option] : properties) {
    const absl::StatusOr<std::string> value = expressions.Expand(option.value);
    RETURN_IF_ERROR(WithContext(value.status(), option.place + ": " + Printable(name)));
    option.value = *value;
  }

  Deployment deployment{.is_server = true};
  Options& connector = deployment.connector;
  Move(properties, "debezium.source.offset.storage", "offset.storage", deployment.worker);
  Move(properties, "debezium.source.", "", connector);
  Move(properties, "debezium.transforms", "transforms", connector);
  Move(properties, "debezium.predicates", "predicates", connector);
  Move(properties, "debezium.sink.kafka.producer.", "producer.", deployment.worker);
  const auto schemas = properties.extract("debezium.format.schemas.enable");
  for (const std::string part : {"key", "value", "header"}) {
    const std::string converter = part + ".converter";
    connector[converter] = {"debezium.format." + part, "default", "json"};
    if (schemas) connector[converter + ".schemas.enable"] = schemas.mapped();
    Move(properties, "debezium.format." + part, converter, connector);
  }
  deployment.worker.merge(properties);
  return deployment;
}

}  // namespace walpost::debezium
