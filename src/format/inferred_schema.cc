#include "format/inferred_schema.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "format/json_text.h"

namespace walpost::format {

using Index = JsonDocument::Index;

bool InferredSchema::Append(const JsonExpansion& expansion, std::string_view name, Buffer& out) {
  expansion_ = &expansion;
  types_.assign(1, Type());
  if (!fields_.empty()) fields_.clear();
  if (!respelled_names_.empty()) respelled_names_.clear();
  possible_ = true;
  Merge(0, JsonDocument::kRoot);
  path_.Clear();
  path_.Append(name);
  size_limit_ = out.size() + kMaxBytes;
  Write(0, 0, false, out);
  return possible_;
}

inline InferredSchema::Kind InferredSchema::KindOf(Index value) const {
  // In the order of JsonDocument::Kind.
  static constexpr std::array kKinds = {Kind::kNull,   Kind::kBoolean, Kind::kInt32, Kind::kDouble,
                                        Kind::kString, Kind::kArray,   Kind::kStruct};
  const Kind kind = kKinds[static_cast<size_t>(expansion_->document().kind(value))];
  const std::string_view text = expansion_->document().source(value);
  if (kind != Kind::kInt32 || text.size() < 10) return kind;
  int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) {
    return Kind::kDouble;
  }
  return std::in_range<int32_t>(number) ? Kind::kInt32 : Kind::kInt64;
}

bool InferredSchema::Merge(Id type, Index value) {
  const auto is_number = [](Kind kind) { return kind >= Kind::kInt32 && kind <= Kind::kDouble; };
  const Kind known = types_[type].kind;
  const Kind kind = KindOf(value);
  if (known > Kind::kNull && kind > Kind::kNull && known != kind &&
      !(is_number(known) && is_number(kind))) {
    possible_ = false;
    return true;
  }
  types_[type].kind = std::max(known, kind);
  bool differs = known != Kind::kUnknown && known != kind;
  if (kind == Kind::kNull) {
    types_[type].has_null = true;
  } else if (kind == Kind::kStruct) {
    differs = MergeMembers(type, value, known != Kind::kStruct) || differs;
  } else if (kind == Kind::kArray) {
    const Id items = known == Kind::kArray ? types_[type].first : AddChild(type, {});
    expansion_->document().ForEachElement(value, [&](Index element) {
      differs = (Merge(items, element) && known == Kind::kArray) || differs;
    });
  }
  if (differs) types_[type].varies = true;
  return differs;
}

bool InferredSchema::MergeMembers(Id type, Index object, bool is_first) {
  bool differs = false;
  Id expected = types_[type].first;
  expansion_->document().ForEachMember(object, [&](Index member, Index value) {
    if (!expansion_->Keeps(value)) return;
    const std::string_view name = FieldName(member);
    Id field = expected;
    if (is_first) {
      field = AddChild(type, name);
    } else if (expected == kNone || types_[expected].field != name) {
      differs = true;
      field = FindField(type, name);
    }
    expected = types_[field].next;
    differs = Merge(field, value) || differs;
  });
  return differs || expected != kNone;
}

std::string_view InferredSchema::FieldName(Index name) {
  const std::string_view source = expansion_->document().source(name);
  if (expansion_->document().is_plain(name)) [[likely]] {
    return source;
  }
  Buffer spelling;
  AppendRespelledJsonString(source, spelling);
  return respelled_names_.emplace_back(spelling.view());
}

InferredSchema::Id InferredSchema::FindField(Id type, std::string_view name) {
  if (!std::exchange(types_[type].indexed, true)) {
    for (Id field = types_[type].first; field != kNone; field = types_[field].next) {
      fields_[{type, types_[field].field}] = field;
    }
  }
  Id& field = fields_[{type, name}];
  if (field == kNone) field = AddChild(type, name);
  return field;
}

InferredSchema::Id InferredSchema::AddChild(Id type, std::string_view name) {
  const auto child = static_cast<Id>(types_.size());
  types_.emplace_back().field = name;
  Type& parent = types_[type];
  (parent.last == kNone ? parent.first : types_[parent.last].next) = child;
  parent.last = child;
  return child;
}

void InferredSchema::Write(Id id, size_t name_start, bool is_items, Buffer& out) {
  // In the order of Kind.
  static constexpr std::array<std::string_view, 7> kScalars = {
      R"({"type":"string","optional":true)",  R"({"type":"bytes","optional":true)",
      R"({"type":"boolean","optional":true)", R"({"type":"string","optional":true)",
      R"({"type":"int32","optional":true)",   R"({"type":"int64","optional":true)",
      R"({"type":"double","optional":true)"};
  if (out.size() > size_limit_) possible_ = false;
  if (!possible_) return;
  const Type& type = types_[id];
  const size_t name_end = path_.size();
  if (type.kind < Kind::kArray) {
    out.Append(kScalars[static_cast<size_t>(type.kind)]);
    return;
  }
  if (type.kind == Kind::kArray) {
    // A struct takes the name of its array, but not that of an array of arrays.
    out.Append(R"({"type":"array","items":)");
    Write(type.first, is_items ? name_end : name_start, true, out);
    out.Append(R"(},"optional":true)");
    return;
  }
  out.Append(R"({"type":"struct","fields":[)");
  for (Id field = type.first; field != kNone; field = types_[field].next) {
    const std::string_view name = types_[field].field;
    if (types_[field].kind >= Kind::kArray) {
      if (name_end > name_start) path_.Append('.');
      path_.Append(name.substr(1, name.size() - 2));
    }
    if (field != type.first) out.Append(',');
    Write(field, name_start, false, out);
    path_.Truncate(name_end);
    out.Append(R"(,"field":)");
    out.Append(name);
    out.Append('}');
  }
  // Debezium drops the flag when it merges the shapes of an array's elements.
  const bool required = is_items && type.varies && !type.has_null;
  out.Append(required ? R"(],"optional":false)" : R"(],"optional":true)");
  if (name_end == name_start) return;
  out.Append(R"(,"name":")");
  out.Append(path_.view().substr(name_start));
  out.Append('"');
}

}  // namespace walpost::format
