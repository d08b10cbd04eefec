#include "format/json_path.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::format {

using Index = JsonDocument::Index;
using Kind = JsonDocument::Kind;

// Takes .name, .*, [*], [0], ["name"] or ['name'] off the front of `rest`.
bool JsonPathEditor::TakeStep(std::string_view& rest, Step& step) {
  if (rest.starts_with('.')) {
    const std::string_view name = rest.substr(1, rest.find_first_of(".[]", 1) - 1);
    rest.remove_prefix(1 + name.size());
    if (name != "*") step = {Step::Kind::kMember, std::string(name)};
    // A comma or quote is a list or a spelling that went wrong, and would silently match nothing.
    return !name.empty() && name.find_first_of(",\"'") == std::string_view::npos;
  }
  if (!rest.starts_with('[') || rest.size() < 2) return false;
  const bool quoted = rest[1] == '"' || rest[1] == '\'';
  const size_t open = quoted ? 2 : 1;
  const size_t close = rest.find(quoted ? std::string{rest[1], ']'} : "]", open);
  if (close == std::string_view::npos) return false;
  const std::string_view inside = rest.substr(open, close - open);
  rest.remove_prefix(close + open);
  if (quoted) {
    step = {Step::Kind::kMember, std::string(inside)};
  } else if (!inside.empty() && inside != "*") {
    step.kind = Step::Kind::kElement;
    return absl::SimpleAtoi(ToAbsl(inside), &step.index);
  }
  return true;
}

absl::StatusOr<JsonPathEditor> JsonPathEditor::Create(std::span<const std::string> paths) {
  JsonPathEditor editor;
  for (const std::string& written : paths) {
    std::string text(absl::StripAsciiWhitespace(written));
    const bool is_pointer = text.starts_with('/');
    if (text == "$" || text.starts_with("$.") || text.starts_with("$[")) {
      text.erase(0, 1);
    } else if (!text.starts_with('.') && !text.starts_with('[')) {
      text = absl::StrCat(".", text);
    }
    Path& path = editor.paths_.emplace_back();
    std::string_view rest = text;
    do {
      if (is_pointer || !TakeStep(rest, path.emplace_back())) {
        return ConfigError("%s is not a path to a JSON field", Quoted(written))
            .Hint("Write one path such as card.number, items[*].sku or [\"a.b\"].c.");
      }
    } while (!rest.empty());
  }
  return editor;
}

void JsonPathEditor::Find(Index node, std::span<const Step> steps) {
  if (steps.empty()) {
    found_.push_back(node);
    return;
  }
  const Step& step = steps.front();
  if (document_.kind(node) == Kind::kArray) {
    size_t index = 0;
    document_.ForEachElement(node, [&](Index element) {
      if (step.kind == Step::Kind::kMember) {
        Find(element, steps);
      } else if (step.kind == Step::Kind::kAny || index++ == step.index) {
        Find(element, steps.subspan(1));
      }
    });
  } else if (document_.kind(node) == Kind::kObject && step.kind != Step::Kind::kElement) {
    document_.ForEachMember(node, [&](Index name, Index value) {
      if (step.kind == Step::Kind::kAny || document_.Text(name, name_) == step.name) {
        Find(value, steps.subspan(1));
      }
    });
  }
}

absl::StatusOr<std::string_view> JsonPathEditor::Edit(std::string_view json, Replace replace) {
  matches_ = 0;
  if (const auto outcome = document_.Parse(json); outcome != JsonDocument::Outcome::kParsed) {
    return Undeliverable("the payload %s", JsonDocument::Explain(outcome));
  }
  // A string may well be JSON that was encoded twice, with the secrets inside.
  if (const Kind kind = document_.kind(JsonDocument::kRoot);
      kind != Kind::kObject && kind != Kind::kArray) {
    return Undeliverable("the payload is not a JSON object or array");
  }
  found_.clear();
  for (const Path& path : paths_) Find(JsonDocument::kRoot, path);
  std::ranges::sort(found_);

  out_.Clear();
  size_t copied = 0;
  for (const Index node : found_) {
    const std::string_view value = document_.source(node);
    const auto offset = static_cast<size_t>(value.data() - json.data());
    if (offset < copied) continue;
    out_.Append(json.substr(copied, offset - copied));
    RETURN_IF_ERROR(replace(value, out_));
    copied = offset + value.size();
    ++matches_;
  }
  out_.Append(json.substr(copied));
  return out_.view();
}

}  // namespace walpost::format
