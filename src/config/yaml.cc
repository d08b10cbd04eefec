#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/text.h"
#include "config/document.h"
#include "config/tree_builder.h"

namespace walpost::config {
namespace {

// Throwing is the only way to stop yaml-cpp's parser.
struct Refusal : std::exception {
  explicit Refusal(absl::Status why) : status(std::move(why)) {}
  absl::Status status;
};

void Require(const absl::Status& status) {
  if (!status.ok()) throw Refusal(status);
}

// Replaces the member "<<" by those members of its maps that `map` lacks.
void Merge(Node& map) {
  const auto merge = std::ranges::find(map.children, "<<", &Node::name);
  if (merge == map.children.end()) return;
  std::vector<Node> sources = {*merge};
  if (merge->kind == Node::kList) sources = merge->children;
  map.children.erase(merge);
  std::unordered_set<std::string> names;
  for (const Node& member : map.children) names.insert(member.name);
  for (Node& source : sources) {
    for (Node& member : source.children) {
      if (names.insert(member.name).second) map.children.push_back(std::move(member));
    }
  }
}

class Handler : public YAML::EventHandler {
 public:
  explicit Handler(const std::string& path) : path_(path), tree_(path, TreeBuilder::kRefused) {}

  std::vector<Node> TakeDocuments() { return tree_.TakeDocuments(); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { anchored_.clear(); }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add({.line = mark.line + 1}, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    // Without this, the password !abc would be read as a tag on an empty value.
    if (tag.size() > 1 && tag.front() == '!') {
      throw Refusal(ConfigError("%s: YAML tags are not supported", Place(path_, mark.line + 1))
                        .Hint("Put quotes around a value that starts with !."));
    }
    Add({.kind = Node::kText, .text = value, .line = mark.line + 1}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto original = anchored_.find(anchor);
    if (original == anchored_.end()) {
      throw Refusal(ConfigError("%s: an alias holds itself", Place(path_, mark.line + 1)));
    }
    Require(tree_.ChargeCopy(original->second, mark.line + 1));
    Require(tree_.Add(original->second));
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Node::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Node::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  void Open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_anchors_.push_back(anchor);
    Require(tree_.Open(kind, mark.line + 1));
  }
  void Close() {
    Node node = tree_.Close();
    Merge(node);
    Add(std::move(node), open_anchors_.back());
    open_anchors_.pop_back();
  }
  void Add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchored_[anchor] = node;
    Require(tree_.Add(std::move(node)));
  }

  std::string path_;
  TreeBuilder tree_;
  std::vector<YAML::anchor_t> open_anchors_;
  std::unordered_map<YAML::anchor_t, Node> anchored_;
};

void EmitText(const std::string& text, YAML::Emitter& out) {
  const bool plain = std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("._-/").find(c) != std::string_view::npos;
  });
  if (!plain) out << YAML::DoubleQuoted;
  out << text;
}

void Emit(const Node& node, YAML::Emitter& out) {
  if (node.kind != Node::kList && node.kind != Node::kMap) {
    EmitText(node.text, out);
    return;
  }
  const bool map = node.kind == Node::kMap;
  if (node.children.empty() || (!map && node.children.front().kind != Node::kMap)) {
    out << YAML::Flow;
  }
  out << (map ? YAML::BeginMap : YAML::BeginSeq);
  for (const Node& child : node.children) {
    if (map) EmitText(child.name, out);
    Emit(child, out);
  }
  out << (map ? YAML::EndMap : YAML::EndSeq);
}

}  // namespace

absl::StatusOr<std::vector<Node>> ParseYaml(const std::string& text, const std::string& path) {
  // YAML counts a lone carriage return as a line break, but yaml-cpp does not.
  std::istringstream stream(WithUnixLines(text));
  Handler handler(path);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(handler)) {
    }
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const YAML::Exception& error) {
    // What follows a colon is a piece of the file.
    return ConfigError("%s: invalid YAML: %s", Place(path, error.mark.line + 1),
                       Printable(error.msg.substr(0, error.msg.find(':'))))
        .Hint(
            "Use plain spaces, not tabs or no-break spaces, and put quotes around a value that "
            "holds any of : { [ # * &.");
  }
  std::vector<Node> documents = handler.TakeDocuments();
  std::erase_if(documents, [](const Node& document) { return document.kind == Node::kNull; });
  return documents;
}

std::string WriteYaml(const Node& root) {
  YAML::Emitter out;
  Emit(root, out);
  return std::string(out.c_str()) + "\n";
}

}  // namespace walpost::config
