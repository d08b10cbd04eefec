#include "format/field_path.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::format {
namespace {

using Step = FieldPath::Step;

// Takes .name, .*, [*], [0], ["name"] or ['name'] off the front of `rest`.
bool TakeStep(std::string_view& rest, Step& step) {
  if (rest.starts_with('.')) {
    const std::string_view name = rest.substr(1, rest.find_first_of(".[]", 1) - 1);
    rest.remove_prefix(1 + name.size());
    if (name != "*") step = {Step::Kind::kMember, FieldName(name)};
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
    step = {Step::Kind::kMember, FieldName(inside)};
  } else if (!inside.empty() && inside != "*") {
    step.kind = Step::Kind::kElement;
    return absl::SimpleAtoi(ToAbsl(inside), &step.index);
  }
  return true;
}

// The path as nothing but steps: without its $, and with a dot before a first name.
std::string Steps(std::string_view written) {
  std::string text(absl::StripAsciiWhitespace(ToAbsl(written)));
  if (text == kRootPath || text.starts_with("$.") || text.starts_with("$[")) return text.substr(1);
  return text.starts_with('.') || text.starts_with('[') ? text : "." + text;
}

}  // namespace

absl::StatusOr<FieldPath> FieldPath::Parse(std::string_view written) {
  const bool is_pointer = ToStd(absl::StripAsciiWhitespace(ToAbsl(written))).starts_with('/');
  const std::string steps = Steps(written);
  FieldPath path{.text = std::string(written)};
  std::string_view rest = steps;
  do {
    if (is_pointer || !TakeStep(rest, path.steps.emplace_back())) {
      return ConfigError("%s is not a path to a JSON field", Quoted(written))
          .Hint("Write one path such as card.number, items[*].sku or [\"a.b\"].c.");
    }
  } while (!rest.empty());
  return path;
}

absl::StatusOr<std::vector<FieldPath>> FieldPath::Meanings(std::string_view written,
                                                           std::string_view payload_column) {
  const std::string steps = Steps(written);
  ASSIGN_OR_RETURN(const FieldPath path, Parse(steps.empty() ? "*" : written));
  std::vector<FieldPath> meanings = {path};
  const Step& first = path.steps.front();
  if (!steps.starts_with('.') || first.kind != Step::Kind::kMember ||
      !first.name.Resembles(payload_column)) {
    return meanings;
  }
  std::string rest = path.steps.size() == 1 ? "*" : "";
  for (size_t i = 1; i < path.steps.size(); ++i) AppendStep(path.steps[i], rest);
  ASSIGN_OR_RETURN(meanings.emplace_back(), Parse(rest));
  return meanings;
}

void AppendStep(const Step& step, std::string& path) {
  if (step.kind == Step::Kind::kMember) {
    AppendMember(step.name.text(), path);
  } else if (step.kind == Step::Kind::kElement) {
    absl::StrAppend(&path, "[", step.index, "]");
  } else {
    path += "[*]";
  }
}

void AppendMember(std::string_view name, std::string& path) {
  const auto is_plain = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || !absl::ascii_isascii(c);
  };
  if (!name.empty() && std::ranges::all_of(name, is_plain)) {
    absl::StrAppend(&path, path.empty() ? "" : ".", ToAbsl(name));
  } else if (name.find("\"]") == std::string_view::npos) {
    absl::StrAppend(&path, "[\"", ToAbsl(name), "\"]");
  } else if (name.find("']") == std::string_view::npos) {
    absl::StrAppend(&path, "['", ToAbsl(name), "']");
  } else {
    path += "[*]";
  }
}

}  // namespace walpost::format
