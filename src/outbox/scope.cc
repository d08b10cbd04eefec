#include "outbox/scope.h"

#include <algorithm>

#include "base/status.h"
#include "walpost/outbox_config.pb.h"

namespace walpost::outbox {
namespace {

absl::Status Compile(const google::protobuf::RepeatedPtrField<std::string>& regexes,
                     std::string_view key, std::vector<format::Pattern>& patterns) {
  for (const std::string& regex : regexes) {
    const absl::StatusOr<format::Pattern> pattern = format::Pattern::CompileIgnoringCase(regex);
    if (!pattern.ok()) return WithContext(pattern.status(), key);
    patterns.push_back(*pattern);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Scope> Scope::Create(const OutboxConfig& config) {
  Scope scope;
  for (const std::string& table : config.tables()) {
    const absl::StatusOr<TableName> name = ParseTableName(table);
    if (!name.ok()) return WithContext(name.status(), "outbox.tables");
    scope.names_.push_back(*name);
  }
  scope.prefix_ = config.message_prefix();
  const auto compile = [&](const OutboxConfig::Patterns& patterns, const std::string& key,
                           std::vector<format::Pattern> Filter::* side) {
    RETURN_IF_ERROR(Compile(patterns.tables(), key + "tables", scope.tables_.*side));
    RETURN_IF_ERROR(Compile(patterns.schemas(), key + "schemas", scope.schemas_.*side));
    RETURN_IF_ERROR(Compile(patterns.columns(), key + "columns", scope.columns_.*side));
    return Compile(patterns.message_prefixes(), key + "message_prefixes", scope.prefixes_.*side);
  };
  RETURN_IF_ERROR(compile(config.include(), "outbox.include.", &Filter::include));
  RETURN_IF_ERROR(compile(config.exclude(), "outbox.exclude.", &Filter::exclude));
  return scope;
}

bool Scope::Filter::Passes(std::string_view name) const {
  const auto matches = [&](const format::Pattern& pattern) { return pattern.Matches(name); };
  return (include.empty() || std::ranges::any_of(include, matches)) &&
         std::ranges::none_of(exclude, matches);
}

bool Scope::HasTable(std::string_view schema, std::string_view table) const {
  const auto matches = [&](const TableName& name) { return name.Matches(schema, table); };
  if (tables_.include.empty() && std::ranges::none_of(names_, matches)) return false;
  return schemas_.Passes(schema) && tables_.Passes(absl::StrFormat("%s.%s", schema, table));
}

std::vector<bool> Scope::HiddenColumns(const TableShape& shape) const {
  std::vector<bool> hidden;
  hidden.reserve(shape.columns.size());
  for (const Column& column : shape.columns) {
    hidden.push_back(!columns_.Passes(shape.schema + "." + shape.name + "." + column.name));
  }
  return hidden;
}

bool Scope::HasMessage(std::string_view prefix) const {
  if (!prefix_.empty() && prefix == prefix_) return true;
  return !prefixes_.include.empty() && prefixes_.Passes(prefix);
}

}  // namespace walpost::outbox
