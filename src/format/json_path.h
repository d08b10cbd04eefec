#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "format/buffer.h"
#include "format/json_document.h"

namespace walpost::format {

// Replaces the values at some paths of JSON documents, and leaves every other byte as it is.
//
// A path is written card.number, $.items[*].sku, items[0], *.email or ["a.b"].c. Since paths hide
// secrets, they err towards matching: a name also looks into each element of an array, and finds
// every member of that name, however it is escaped. Used by one thread at a time.
class JsonPathEditor {
 public:
  // Is given a value's JSON text, and appends the JSON text to put in its place.
  using Replace = absl::FunctionRef<absl::Status(std::string_view value, Buffer& out)>;

  // The error is a ConfigError.
  static absl::StatusOr<JsonPathEditor> Create(std::span<const std::string> paths);

  // The result lives until the next call. A path that finds nothing is no error; where paths
  // overlap, the outer one wins. A text that is not a JSON object or array is Undeliverable.
  absl::StatusOr<std::string_view> Edit(std::string_view json, Replace replace);

  // How many values the last Edit replaced.
  size_t matches() const { return matches_; }

 private:
  struct Step {
    enum class Kind : uint8_t { kMember, kElement, kAny };
    Kind kind = Kind::kAny;
    std::string name;
    size_t index = 0;
  };
  using Path = std::vector<Step>;

  static bool TakeStep(std::string_view& rest, Step& step);
  void Find(JsonDocument::Index node, std::span<const Step> steps);

  std::vector<Path> paths_;
  JsonDocument document_;
  std::vector<JsonDocument::Index> found_;
  size_t matches_ = 0;
  Buffer name_;
  Buffer out_;
};

}  // namespace walpost::format
