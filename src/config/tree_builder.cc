#include "config/tree_builder.h"

#include "base/status.h"
#include "config/problems.h"

namespace walpost::config {

constexpr size_t kMostExpandedBytes = 16 * kLargestFile;

absl::Status TreeBuilder::Open(Node::Kind kind, int line) {
  open_.push_back({.node = {.kind = kind, .line = line}});
  return Count(0, open_.size(), line);
}

Node TreeBuilder::Close() {
  Node node = std::move(open_.back().node);
  open_.pop_back();
  return node;
}

absl::Status TreeBuilder::Add(Node node) {
  RETURN_IF_ERROR(Count(0, open_.size(), node.line));
  if (open_.empty()) {
    documents_.push_back(std::move(node));
    return absl::OkStatus();
  }
  Frame& parent = open_.back();
  if (parent.node.kind == Node::kMap && parent.name.kind == Node::kNull) {
    if (node.kind != Node::kText) {
      return ConfigError("%s: a key must be text", Place(path_, node.line))
          .Hint("Put quotes around a value that starts with { or [.");
    }
    const auto [first, added] = parent.lines.emplace(node.text, node.line);
    if (!added && repeated_keys_ == kRefused) {
      return ConfigError("%s: key %s appears twice", Place(path_, node.line), QuotedKey(node.text))
          .Detail("It is also on line %d.", first->second);
    }
    parent.name = std::move(node);
    return absl::OkStatus();
  }
  if (parent.node.kind == Node::kMap) {
    node.name = std::move(parent.name.text);
    node.line = parent.name.line;
    parent.name = {};
  }
  parent.node.children.push_back(std::move(node));
  return absl::OkStatus();
}

absl::Status TreeBuilder::Charge(const Node& node, size_t depth, int line) {
  RETURN_IF_ERROR(Count(node.name.size() + node.text.size(), depth, line));
  for (const Node& child : node.children) RETURN_IF_ERROR(Charge(child, depth + 1, line));
  return absl::OkStatus();
}

absl::Status TreeBuilder::Count(size_t bytes, size_t depth, int line) {
  // Flattening repeats the names above a value in its key.
  for (const Frame& frame : open_) bytes += frame.name.text.size();
  bytes_ += bytes;
  if (depth > kDeepestNesting) {
    return ConfigError("%s: nested more than %d levels deep", Place(path_, line), kDeepestNesting);
  }
  if (++nodes_ > kMostNodes || bytes_ > kMostExpandedBytes) {
    return ConfigError("%s: too many values, counting each alias in full", Place(path_, line));
  }
  return absl::OkStatus();
}

}  // namespace walpost::config
