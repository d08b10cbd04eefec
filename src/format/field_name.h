#pragma once

#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace walpost::format {

// A member's name in a path, which knows the other ways in which serialisers write it.
class FieldName {
 public:
  FieldName() = default;
  explicit FieldName(std::string_view text);

  const std::string& text() const { return text_; }

  // Whether `name` differs at most in letter case, underscores and hyphens.
  bool Resembles(std::string_view name) const;

 private:
  std::string text_;
  std::string folded_;
  std::shared_ptr<pcre2_real_code_8> unicode_;  // Only for a name that is not ASCII.
};

}  // namespace walpost::format
