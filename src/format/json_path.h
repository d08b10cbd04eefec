#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "format/buffer.h"
#include "format/field_path.h"
#include "format/json_document.h"

namespace walpost::format {

// Replaces the values at some paths of JSON documents, and leaves every other byte as it is.
//
// Since paths hide secrets, they err towards matching: a name looks into each element of an array,
// finds every member that resembles it, and follows JSON that is held in a string. Used by one
// thread at a time.
class JsonPathEditor {
 public:
  enum class Purpose : uint8_t {
    // A string that holds a field is written anew, with just that field replaced.
    kRedact,
    // Such a string is replaced whole, so that its every byte can be given back.
    kEncrypt,
    // The paths are exact_paths(): each has one meaning and one spelling, and enters no string.
    kDecrypt,
  };

  // Is given a value's JSON text, and appends the JSON text to put in its place.
  using Replace = absl::FunctionRef<absl::Status(std::string_view value, Buffer& out)>;

  // A path may begin with `payload_column`. The error is a ConfigError.
  static absl::StatusOr<JsonPathEditor> Create(std::span<const std::string> paths, Purpose purpose,
                                               std::string_view payload_column = "");

  // The result lives until the next call. A path that finds nothing is no error; where paths
  // overlap, the outer one wins. A text that is not a JSON object or array, or a string that holds
  // one, is Undeliverable.
  absl::StatusOr<std::string_view> Edit(std::string_view json, Replace replace);

  // These tell of the last Edit.
  // How many values it replaced.
  size_t matches() const { return matches_; }
  // Whether the path that Create was given at this index found anything.
  bool matched(size_t path) const { return matched_[path]; }
  // For kEncrypt: paths that lead kDecrypt to just the replaced values, or else kRootPath alone.
  std::span<const std::string_view> exact_paths() const { return exact_paths_; }

 private:
  using Index = JsonDocument::Index;
  using Steps = std::span<const FieldPath::Step>;

  struct Meaning {
    FieldPath path;
    size_t given = 0;  // Its index in what Create was given.
  };
  struct Hit {
    Index node = 0;
    Steps inside;           // For a string that holds the field: the rest of the way.
    std::string_view path;  // That which found it.
  };
  // One move down from the root.
  struct Move {
    const FieldPath::Step* step = nullptr;  // Null where a name looks into an array.
    Index name = JsonDocument::kRoot;       // The member's, if it is into one.
  };

  JsonPathEditor(Purpose purpose, int depth) : purpose_(purpose), depth_(depth) {}

  void FindPath(const FieldPath& path);
  void Find(Index node, Steps steps, bool exact);
  void Descend(Move move, Index node, Steps steps, bool exact);
  void Note(Index node, Steps inside, bool exact);
  bool Holds(Index string, Steps steps);
  bool IsOrHoldsContainer();
  JsonPathEditor* Open(std::string_view text);
  std::string SpellTrail(bool to_holder);
  absl::Status FindAsDecryptionWill();
  absl::StatusOr<std::string_view> Splice(std::string_view json, Replace replace);
  absl::Status ReplaceInside(std::span<const Hit> hits, Replace replace);

  Purpose purpose_;
  int depth_;  // In how many strings its document lies.
  std::vector<Meaning> meanings_;
  std::unique_ptr<JsonPathEditor> inner_;  // For JSON in a string.

  JsonDocument document_;
  std::string_view current_path_;
  bool lenient_ = true;
  std::vector<Move> trail_;
  std::vector<Hit> hits_;
  std::vector<std::string> spellings_;  // Of the ways to hits that no path spells exactly.

  size_t matches_ = 0;
  std::vector<bool> matched_;
  std::vector<std::string_view> exact_paths_;
  Buffer name_;
  Buffer text_;
  Buffer out_;
};

}  // namespace walpost::format
