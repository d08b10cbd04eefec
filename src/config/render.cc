#include "config/render.h"

#include <algorithm>
#include <memory>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "config/binder.h"
#include "config/document.h"
#include "config/secrets.h"
#include "config/url_passwords.h"
#include "config/values.h"

namespace walpost::config {
namespace {

bool IsBare(const Field& field) {
  const Field::CppType type = field.cpp_type();
  return type != Field::CPPTYPE_STRING && type != Field::CPPTYPE_ENUM &&
         type != Field::CPPTYPE_MESSAGE && !OptionsOf(field).size();
}

std::vector<std::string> ValuesOf(const Message& message, const Field& field) {
  if (!field.is_repeated()) return {GetValue(message, field, -1)};
  std::vector<std::string> values(message.GetReflection()->FieldSize(message, &field));
  for (int index = 0; std::string& value : values) value = GetValue(message, field, index++);
  return values;
}

// Turns a Config into a tree. A null node stands for something that is left out.
class Renderer {
 public:
  Renderer(const Config& config, RenderOptions options) : config_(&config), options_(options) {}

  Node Render() { return Section(*config_, ""); }

  // Keys whose secrets were left out.
  const std::set<std::string>& omitted() const { return omitted_; }

 private:
  Node Section(const Message& message, const std::string& prefix) {
    const std::unique_ptr<Message> defaults(message.New());
    ApplyDefaults(*defaults);
    Node section{.kind = Node::kMap};
    for (const Field* field : FieldsOf(*message.GetDescriptor())) {
      const std::string key = prefix + field->name();
      Node member = IsSection(*field) ? Sections(message, *field, key)
                    : field->is_map() ? Map(message, *field, key)
                                      : Values(message, *defaults, *field, key);
      member.name = field->name();
      if (member.kind != Node::kNull) section.children.push_back(std::move(member));
    }
    return section;
  }

  Node Sections(const Message& message, const Field& field, const std::string& key) {
    const auto& reflection = *message.GetReflection();
    if (field.is_repeated()) {
      Node list{.kind = Node::kList};
      for (int i = 0; i < reflection.FieldSize(message, &field); ++i) {
        list.children.push_back(Section(reflection.GetRepeatedMessage(message, &field, i),
                                        absl::StrFormat("%s.%d.", key, i)));
      }
      return list.children.empty() ? Node() : list;
    }
    if (!reflection.HasField(message, &field)) return {};
    const Message& inner = reflection.GetMessage(message, &field);
    Node section = Section(inner, key + ".");
    // An empty section says something only where it is not there by default.
    const std::unique_ptr<Message> defaults(message.New());
    ApplyDefaults(*defaults);
    const bool implied = reflection.HasField(*defaults, &field) || &message == config_;
    return section.children.empty() && implied ? Node() : section;
  }

  Node Map(const Message& message, const Field& field, const std::string& key) {
    const auto& reflection = *message.GetReflection();
    const Field& value_field = *field.message_type()->map_value();
    std::map<std::string, std::string> entries;
    for (int i = 0; i < reflection.FieldSize(message, &field); ++i) {
      const Message& entry = reflection.GetRepeatedMessage(message, &field, i);
      entries[GetValue(entry, *field.message_type()->map_key(), -1)] =
          GetValue(entry, value_field, -1);
    }
    // An entry whose reference could not be read has no value.
    for (const auto& [referring, text] : config_->references()) {
      if (referring.starts_with(key + ".")) entries.emplace(referring.substr(key.size() + 1), "");
    }
    Node map{.kind = Node::kMap};
    for (const auto& [name, value] : entries) {
      const bool secret =
          OptionsOf(field).secret() || (key == "kafka.properties" && !IsPublicProperty(name));
      Node entry = Value(value_field, absl::StrFormat("%s.%s", key, name), value, secret);
      entry.name = name;
      if (entry.kind != Node::kNull) map.children.push_back(std::move(entry));
    }
    return map.children.empty() ? Node() : map;
  }

  Node Values(const Message& message, const Message& defaults, const Field& field,
              const std::string& key) {
    const bool secret = OptionsOf(field).secret();
    if (config_->references().contains(key)) return Value(field, key, "", secret);
    const std::vector<std::string> values = ValuesOf(message, field);
    if (field.has_presence() && !message.GetReflection()->HasField(message, &field)) return {};
    const bool chosen = field.containing_oneof() != nullptr && OptionsOf(field).default_().empty();
    const bool blank = values.empty() || values.front().empty();
    if (!chosen && values == ValuesOf(defaults, field) && (blank || !options_.defaults) &&
        !config_->references().contains(key + ".0")) {
      return {};
    }
    if (!field.is_repeated()) return Value(field, key, values.front(), secret);
    Node list{.kind = Node::kList};
    for (size_t i = 0; i < values.size(); ++i) {
      Node item = Value(field, absl::StrFormat("%s.%d", key, i), values[i], secret);
      if (item.kind != Node::kNull) list.children.push_back(std::move(item));
    }
    return list;
  }

  Node Value(const Field& field, const std::string& key, const std::string& value, bool secret) {
    const auto reference = config_->references().find(key);
    const bool referred = reference != config_->references().end();
    std::string text = referred ? reference->second : EscapeReferences(value);
    const bool omit = options_.secrets == RenderOptions::kOmitted;
    if (secret && !IsOneReference(text)) {
      if (!omit) return {.kind = Node::kText, .text = std::string(kMask)};
      omitted_.insert(key);
      return {};
    }
    if (OptionsOf(field).url()) {
      const std::string safe = omit ? RemovePasswords(text) : MaskPasswords(text);
      if (omit && safe != text) {
        const bool has_own_key = key == "postgres.url" && !absl::StrContains(text, "sslpassword");
        omitted_.insert(has_own_key ? "postgres.password" : key);
      }
      text = safe;
    }
    return {.kind = IsBare(field) && !referred ? Node::kBare : Node::kText, .text = text};
  }

  const Config* config_;
  RenderOptions options_;
  std::set<std::string> omitted_;
};

}  // namespace

std::string ToYaml(const Config& config, RenderOptions options) {
  Renderer renderer(config, options);
  std::string yaml = WriteYaml(renderer.Render());
  if (!renderer.omitted().empty()) {
    yaml += "\n# Secrets are left out of this file. Supply them in the environment:\n";
  }
  for (const std::string& key : renderer.omitted()) {
    yaml += "#   " + Printable(VariableOfKey(key)) + "\n";
  }
  return yaml;
}

std::string ToJson(const Config& config, RenderOptions options) {
  return WriteJson(Renderer(config, options).Render());
}

Config DefaultConfig() {
  Config config;
  ApplyDefaults(config);
  return config;
}

}  // namespace walpost::config
