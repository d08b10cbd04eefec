#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/status.h"
#include "config/document.h"
#include "config/tree_builder.h"

namespace walpost::config {
namespace {

using Json = nlohmann::ordered_json;

class Reader : public Json::json_sax_t {
 public:
  Reader(const std::string& text, const std::string& path)
      : text_(text), path_(path), stream_(text), tree_(path, TreeBuilder::kKept) {}

  absl::StatusOr<Node> Read() {
    Json::sax_parse(stream_, this, Json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/true);
    RETURN_IF_ERROR(status_);
    return std::move(tree_.TakeDocuments().front());
  }

  bool null() override { return Keep(tree_.Add({.line = Line()})); }
  bool boolean(bool value) override { return Text(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Text(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Text(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& digits) override { return Text(digits); }
  bool string(std::string& value) override { return Text(value); }
  bool key(std::string& name) override { return Text(name); }
  bool binary(Json::binary_t& /*value*/) override { return null(); }
  bool start_object(size_t /*size*/) override { return Keep(tree_.Open(Node::kMap, Line())); }
  bool start_array(size_t /*size*/) override { return Keep(tree_.Open(Node::kList, Line())); }
  bool end_object() override { return Keep(tree_.Add(tree_.Close())); }
  bool end_array() override { return end_object(); }

  // The library's own message quotes the text, which may be a password.
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return Keep(ConfigError("%s: invalid JSON", Place(path_, Line()))
                    .Hint("Look for a missing or extra comma, quote or brace, or a backslash that "
                          "is not doubled, on this line or the one before."));
  }

 private:
  bool Text(const std::string& text) {
    return Keep(tree_.Add({.kind = Node::kText, .text = text, .line = Line()}));
  }
  bool Keep(const absl::Status& status) {
    status_.Update(status);
    return status.ok();
  }
  // The line of the last character read.
  int Line() {
    const std::streamoff read = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; counted_ + 1 < read; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  std::string_view text_;
  std::string path_;
  std::istringstream stream_;
  TreeBuilder tree_;
  absl::Status status_;
  std::streamoff counted_ = 0;
  int line_ = 1;
};

Json Convert(const Node& node) {
  if (node.kind == Node::kNull) return nullptr;
  if (node.kind == Node::kText) return node.text;
  if (node.kind == Node::kBare) return Json::parse(node.text, nullptr, /*allow_exceptions=*/false);
  Json json = node.kind == Node::kMap ? Json::object() : Json::array();
  for (const Node& child : node.children) {
    (node.kind == Node::kMap ? json[child.name] : json.emplace_back()) = Convert(child);
  }
  return json;
}

}  // namespace

absl::StatusOr<Node> ParseJson(const std::string& text, const std::string& path) {
  return Reader(text, path).Read();
}

std::string WriteJson(const Node& root) {
  return Convert(root).dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

}  // namespace walpost::config
