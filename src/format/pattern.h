#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

struct pcre2_real_code_8;

namespace walpost::format {

// A regular expression in Java's syntax, which must match a text in full. Cheap to copy, and safe
// to share between threads.
class Pattern {
 public:
  // The error is a ConfigError.
  static absl::StatusOr<Pattern> Compile(std::string_view regex);
  static absl::StatusOr<Pattern> CompileIgnoringCase(std::string_view regex);

  // A match that takes unreasonably many steps is given up, and counts as none.
  bool Matches(std::string_view text) const;

 private:
  friend class Rewrite;
  static absl::StatusOr<Pattern> CompileWith(std::string_view regex, uint32_t options);

  std::shared_ptr<pcre2_real_code_8> code_;
};

// Kafka Connect's rule for renaming a topic: a text that the regex matches in full has its first
// match replaced, and any other text stays. Used by one thread at a time.
class Rewrite {
 public:
  // The replacement is in Java's syntax: $1, ${name}, and a backslash before a literal character.
  static absl::StatusOr<Rewrite> Compile(std::string_view regex, std::string_view replacement);

  // The result lives until the next call. The error is Undeliverable.
  absl::StatusOr<std::string_view> Apply(std::string_view text);

 private:
  struct Piece {
    std::string literal;
    int group = -1;  // Follows the literal.
  };

  absl::Status ReadReplacement(std::string_view replacement);
  absl::StatusOr<std::string> Compute(std::string_view text) const;

  Pattern whole_;
  Pattern first_;
  std::vector<Piece> pieces_;
  absl::flat_hash_map<std::string, std::string> results_;
  size_t result_bytes_ = 0;
};

}  // namespace walpost::format
