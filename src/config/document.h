#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace walpost::config {

inline constexpr size_t kLargestFile = size_t{1} << 20;
inline constexpr size_t kDeepestNesting = 32;
// Counted after YAML's aliases are expanded.
inline constexpr size_t kMostNodes = 100'000;

// A piece of a YAML, JSON or properties file. Scalars stay text: only the schema knows their types.
struct Node {
  // kBare is a number or boolean to be written without quotes; no parser yields it.
  enum Kind : uint8_t { kNull, kText, kBare, kList, kMap };

  // The last member called `member`, or a null node.
  const Node& operator[](std::string_view member) const;

  Kind kind = kNull;
  std::string name;  // In the parent map.
  std::string text;
  std::vector<Node> children;
  int line = 0;
};

// A file's text, without a byte-order mark.
absl::StatusOr<std::string> ReadFile(const std::string& path);

std::string WithUnixLines(const std::string& text);

// "path:line", safe to print.
std::string Place(const std::string& path, int line);

// Each names `path` and the line in its errors, and never quotes a value.
absl::StatusOr<std::vector<Node>> ParseYaml(const std::string& text, const std::string& path);
// In these two a name may repeat, since Kafka Connect allows it and takes the last.
absl::StatusOr<Node> ParseJson(const std::string& text, const std::string& path);
absl::StatusOr<Node> ParseProperties(const std::string& text, const std::string& path);

std::string WriteYaml(const Node& root);
std::string WriteJson(const Node& root);

}  // namespace walpost::config
