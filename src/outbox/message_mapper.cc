#include "outbox/message_mapper.h"

#include <array>
#include <charconv>
#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "format/json_text.h"
#include "format/pg_text.h"
#include "outbox/row_binding.h"
#include "outbox/rules.h"

namespace walpost::outbox {
namespace {

using Index = format::JsonDocument::Index;
using Kind = format::JsonDocument::Kind;
using pgoutput::Cell;

constexpr size_t kMaxBindings = 64;
constexpr size_t kMaxMembers = 1600;  // As many as a table can have columns.

// The column type that a member's value stands in for.
struct MemberType {
  char letter;
  uint32_t oid;
  std::string_view name;
};

MemberType TypeOf(const format::JsonDocument& document, Index value) {
  const Kind kind = document.kind(value);
  const std::string_view text = document.source(value);
  if (kind == Kind::kNull) return {'n', format::oid::kText, ColumnFinder::kUnknownType};
  if (kind == Kind::kString) return {'s', format::oid::kText, "text"};
  if (kind == Kind::kBoolean) return {'b', format::oid::kBool, "bool"};
  if (int64_t number = 0;
      kind == Kind::kInteger &&
      std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc()) {
    return std::in_range<int32_t>(number) ? MemberType{'i', format::oid::kInt4, "int4"}
                                          : MemberType{'l', format::oid::kInt8, "int8"};
  }
  return {'j', format::oid::kJson, "json"};
}

}  // namespace

absl::Status MessageMapper::ReadRow(std::string_view prefix, std::string_view content) {
  const auto refuse = [&](std::string_view problem) -> absl::Status {
    return Undeliverable("a logical message with prefix %s %s", Quoted(prefix), problem)
        .Hint("Its content must be a JSON object of column values, such as to_jsonb(row) gives.");
  };
  // The server converts a row's text to UTF-8, but passes a message's bytes as they are.
  if (!IsUtf8(content)) return refuse("is not UTF-8");
  if (const auto outcome = document_.Parse(content);
      outcome != format::JsonDocument::Outcome::kParsed) {
    return refuse(format::JsonDocument::Explain(outcome));
  }
  if (document_.kind(format::JsonDocument::kRoot) != Kind::kObject)
    return refuse("is not a JSON object");
  document_.MergeDuplicateMembers();

  // Room for every string at once, so that no view is left behind.
  decoded_.Clear();
  decoded_.Reserve(content.size() + format::Buffer::kSlack);
  cells_.clear();
  signature_.Clear();
  format::AppendJsonString(prefix, signature_);
  document_.ForEachMember(format::JsonDocument::kRoot, [&](Index name, Index value) {
    signature_.Append(document_.source(name));
    signature_.Append(TypeOf(document_, value).letter);
    Cell& cell = cells_.emplace_back();
    if (document_.kind(value) == Kind::kNull) return;
    cell = {Cell::Kind::kText, document_.source(value)};
    if (document_.kind(value) != Kind::kString) return;
    const size_t start = decoded_.size();
    format::AppendDecodedJsonString(cell.bytes, decoded_);
    cell.bytes = decoded_.view().substr(start);
  });
  if (cells_.size() > kMaxMembers) return refuse("has more than 1600 members");
  return absl::OkStatus();
}

absl::StatusOr<Binding*> MessageMapper::BindingFor(std::string_view prefix) {
  if (const auto known = bindings_.find(ToAbsl(signature_.view())); known != bindings_.end()) {
    return known->second.get();
  }
  TableShape shape{.schema = "message", .name = std::string(prefix)};
  format::Buffer scratch;
  document_.ForEachMember(format::JsonDocument::kRoot, [&](Index name, Index value) {
    const MemberType type = TypeOf(document_, value);
    shape.columns.push_back({.name = std::string(document_.Text(name, scratch)),
                             .type_oid = type.oid,
                             .type_name = std::string(type.name),
                             .is_json_value = type.oid == format::oid::kJson});
  });
  auto binding = BindRows(rules_, shape, ColumnFinder::Subject::kMessage);
  // Unlike a table's columns, a message's members are the event's own doing.
  if (!binding.ok()) return Undeliverable("%s", MessageOf(binding.status()));
  if (bindings_.size() >= kMaxBindings) bindings_.clear();
  return bindings_.emplace(signature_.view(), *std::move(binding)).first->second.get();
}

absl::Status MessageMapper::Map(std::string_view prefix, std::string_view content,
                                const Commit& commit, Record& record) {
  Reset(record);
  RETURN_IF_ERROR(ReadRow(prefix, content));
  const absl::StatusOr<Binding*> binding = BindingFor(prefix);
  if (binding.ok()) return (*binding)->Map(cells_, commit, record);
  if (const auto id = document_.Find(format::JsonDocument::kRoot, rules_.config.columns().id())) {
    record.id = document_.Text(*id, decoded_);
  }
  return binding.status();
}

}  // namespace walpost::outbox
