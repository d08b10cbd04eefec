#include "config/schema.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "config/problems.h"

namespace walpost::config {
namespace {

using google::protobuf::Descriptor;

constexpr int kLongestList = 1000;

std::string Join(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + "." + name;
}

std::optional<int> ParseIndex(const std::string& text) {
  int index = 0;
  if (!absl::SimpleAtoi(text, &index) || index < 0 || index >= kLongestList) return std::nullopt;
  return index;
}

absl::Status UnknownKey(const Descriptor& section, const std::string& parent,
                        const std::string& written, const std::string& name) {
  Error error = ConfigError("unknown key %s", QuotedKey(Join(parent, written)));
  std::vector<std::string> siblings;
  for (const Field* field : FieldsOf(section)) siblings.push_back(field->name());
  if (const std::string nearest = Nearest(name, siblings); !nearest.empty()) {
    return error.Hint("Did you mean %s?", Quoted(Join(parent, nearest)));
  }
  for (const auto& [key, field] : AllKeys()) {
    if (field->name() == name) return error.Hint("Did you mean %s?", Quoted(key));
  }
  return error.Hint("The keys here are %s.", absl::StrJoin(siblings, ", "));
}

// Field names hold underscores too, so each that fits is tried in turn.
std::optional<std::string> KeyIn(const Descriptor& section, const std::string& words) {
  for (const Field* field : FieldsOf(section)) {
    std::string key = field->name();
    if (words == key && !IsSection(*field) && !field->is_map()) return key;
    if (!words.starts_with(key + "_")) continue;
    std::string rest = words.substr(key.size() + 1);
    if (field->is_map() && !rest.empty()) {
      return Join(key, absl::StrReplaceAll(rest, {{"__", "_"}, {"_", "."}}));
    }
    if (!IsSection(*field)) continue;
    if (field->is_repeated()) {
      const std::pair<std::string, std::string> numbered =
          absl::StrSplit(rest, absl::MaxSplits('_', 1));
      if (!ParseIndex(numbered.first)) continue;
      key = Join(key, numbered.first);
      rest = numbered.second;
    }
    if (const auto inner = KeyIn(*field->message_type(), rest)) return Join(key, *inner);
  }
  return std::nullopt;
}

void ListKeys(const Descriptor& section, const std::string& parent,
              std::vector<std::pair<std::string, const Field*>>& keys) {
  for (const Field* field : FieldsOf(section)) {
    const std::string key = Join(parent, field->name());
    if (IsSection(*field)) {
      ListKeys(*field->message_type(), field->is_repeated() ? key + ".0" : key, keys);
    } else {
      keys.emplace_back(key, field);
    }
  }
}

}  // namespace

const Key& OptionsOf(const Field& field) { return field.options().GetExtension(walpost::key); }

std::vector<const Field*> FieldsOf(const Descriptor& section) {
  std::vector<const Field*> fields;
  for (int i = 0; i < section.field_count(); ++i) {
    if (!OptionsOf(*section.field(i)).internal()) fields.push_back(section.field(i));
  }
  return fields;
}

bool IsSection(const Field& field) {
  return field.message_type() != nullptr && !field.is_map() &&
         field.message_type() != google::protobuf::Duration::descriptor();
}

absl::StatusOr<Path> FindKey(const std::string& key) {
  const std::vector<std::string> parts = absl::StrSplit(key, '.');
  Path path;
  const Descriptor* section = Config::descriptor();
  for (auto part = parts.begin(); part != parts.end();) {
    if (section == nullptr) return NotOneValue(path.key);
    const std::string name =
        absl::StrReplaceAll(absl::AsciiStrToLower(absl::StripAsciiWhitespace(*part)), {{"-", "_"}});
    const Field* field = section->FindFieldByName(name);
    if (field == nullptr || OptionsOf(*field).internal()) {
      return UnknownKey(*section, path.key, *part, name);
    }
    ++part;
    path.steps.push_back({field});
    path.key = Join(path.key, name);
    section = IsSection(*field) ? field->message_type() : nullptr;
    if (part == parts.end()) break;
    if (field->is_map()) {
      path.entry = absl::StrJoin(part, parts.end(), ".");
      path.key = Join(path.key, path.entry);
      break;
    }
    if (section != nullptr && field->is_repeated()) {
      const std::optional<int> index = ParseIndex(*part++);
      if (!index) {
        return ConfigError("%s must be a list of at most %d sections", path.key, kLongestList)
            .Hint("Start each item with a dash, or number it from 0: %s.0.", path.key);
      }
      path.steps.back().index = *index;
      path.key = Join(path.key, std::to_string(*index));
    }
  }
  return path;
}

absl::Status NotOneValue(const std::string& key) {
  return ConfigError("%s takes a plain value", QuotedKey(key))
      .Hint("Put quotes around a value that starts with { or [, or holds a colon and a space.");
}

std::optional<std::string> KeyOfVariable(const std::string& variable) {
  return KeyIn(*Config::descriptor(),
               absl::AsciiStrToLower(variable.substr(kVariablePrefix.size())));
}

std::string VariableOfKey(const std::string& key) {
  const absl::StatusOr<Path> path = FindKey(key);
  const std::string entry = path.ok() ? path->entry : "";
  const std::string words =
      key.substr(0, key.size() - entry.size()) + absl::StrReplaceAll(entry, {{"_", "__"}});
  return std::string(kVariablePrefix) +
         absl::AsciiStrToUpper(absl::StrReplaceAll(words, {{".", "_"}}));
}

std::vector<std::pair<std::string, const Field*>> AllKeys() {
  std::vector<std::pair<std::string, const Field*>> keys;
  ListKeys(*Config::descriptor(), "", keys);
  return keys;
}

}  // namespace walpost::config
