#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "config/document.h"

namespace walpost::config {

// Assembles a parser's events into Nodes, within the limits in document.h. Inside a map, names and
// values alternate.
class TreeBuilder {
 public:
  enum RepeatedKeys : uint8_t { kRefused, kKept };

  TreeBuilder(std::string path, RepeatedKeys repeated_keys)
      : path_(std::move(path)), repeated_keys_(repeated_keys) {}

  absl::Status Open(Node::Kind kind, int line);
  // The list or map that was opened last, to be passed to Add.
  Node Close();
  absl::Status Add(Node node);

  // Charges a node that is a copy of another against the limits.
  absl::Status ChargeCopy(const Node& node, int line) { return Charge(node, open_.size(), line); }

  std::vector<Node> TakeDocuments() { return std::move(documents_); }

 private:
  struct Frame {
    Node node;
    Node name;  // Null until the next member's name has come.
    std::unordered_map<std::string, int> lines;
  };

  absl::Status Charge(const Node& node, size_t depth, int line);
  absl::Status Count(size_t bytes, size_t depth, int line);

  std::string path_;
  RepeatedKeys repeated_keys_;
  std::vector<Frame> open_;
  std::vector<Node> documents_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace walpost::config
