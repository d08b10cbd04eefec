#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "format/field_name.h"

namespace walpost::format {

// The path of the whole payload.
inline constexpr std::string_view kRootPath = "$";

// The one syntax for fields to encrypt or redact: card.number, $.items[*].sku, items[0], *.email
// or ["a.b"].c.
struct FieldPath {
  struct Step {
    enum class Kind : uint8_t { kMember, kElement, kAny };
    Kind kind = Kind::kAny;
    FieldName name;
    size_t index = 0;
  };

  // The error is a ConfigError.
  static absl::StatusOr<FieldPath> Parse(std::string_view written);

  // All that a user may mean by a path. Whoever writes payload.email may well mean the email in
  // the column of that name; and that name or $ alone stands for every field.
  static absl::StatusOr<std::vector<FieldPath>> Meanings(std::string_view written,
                                                         std::string_view payload_column);

  std::string text;  // Parse gives these steps for it.
  std::vector<Step> steps;
};

// These add a step to a path's text. A name that no path can spell becomes *.
void AppendStep(const FieldPath::Step& step, std::string& path);
void AppendMember(std::string_view name, std::string& path);

}  // namespace walpost::format
