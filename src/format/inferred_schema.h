#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "format/buffer.h"
#include "format/json_expansion.h"

namespace walpost::format {

// The Kafka Connect schema of an expanded JSON document. Keeps its memory between documents.
class InferredSchema {
 public:
  // Each struct repeats its ancestors' names, so a schema can far outgrow its document.
  static constexpr size_t kMaxBytes = size_t{16} << 20;

  // Appends the schema less its closing brace; `name` is the root struct's, already escaped.
  // False, with `out` in any state, if the schema would pass kMaxBytes or if there is none, as for
  // an array of both numbers and strings.
  bool Append(const JsonExpansion& expansion, std::string_view name, Buffer& out);

 private:
  using Id = uint32_t;
  static constexpr Id kNone = 0;  // The root's, which is nobody's child.

  // Numbers are in order of width.
  enum class Kind : uint8_t {
    kUnknown,
    kNull,
    kBoolean,
    kString,
    kInt32,
    kInt64,
    kDouble,
    kArray,
    kStruct
  };

  struct Type {
    std::string_view field;  // Its name in its struct, in quotes.
    Id first = kNone;        // A struct's first field, or an array's items.
    Id last = kNone;
    Id next = kNone;
    Kind kind = Kind::kUnknown;
    bool has_null = false;
    bool varies = false;   // The values that it describes differ in shape.
    bool indexed = false;  // Its fields are in `fields_`.
  };

  Kind KindOf(JsonDocument::Index value) const;
  // Widens a type to cover the value too. True if the two were not of one shape.
  bool Merge(Id type, JsonDocument::Index value);
  bool MergeMembers(Id type, JsonDocument::Index object, bool is_first);
  std::string_view FieldName(JsonDocument::Index name);
  Id FindField(Id type, std::string_view name);
  Id AddChild(Id type, std::string_view name);
  // The type's name is path_ from `name_start` on; it has none if that is empty.
  void Write(Id id, size_t name_start, bool is_items, Buffer& out);

  const JsonExpansion* expansion_ = nullptr;
  std::vector<Type> types_;
  absl::flat_hash_map<std::pair<Id, std::string_view>, Id> fields_;
  std::deque<std::string> respelled_names_;
  Buffer path_;
  size_t size_limit_ = 0;
  bool possible_ = true;
};

}  // namespace walpost::format
