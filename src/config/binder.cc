#include "config/binder.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "config/values.h"

namespace walpost::config {
namespace {

std::vector<std::string> SplitList(const std::string& text) {
  std::vector<std::string> items = absl::StrSplit(text, ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

bool HoldsDefaults(const Field& field) {
  if (!IsSection(field)) return !OptionsOf(field).default_().empty();
  return !field.is_repeated() && field.containing_oneof() == nullptr &&
         std::ranges::any_of(FieldsOf(*field.message_type()),
                             [](const Field* inner) { return HoldsDefaults(*inner); });
}

absl::Status CheckShape(const Path& path, Setting::Shape shape) {
  const auto& [field, index] = path.steps.back();
  if (shape == Setting::kBlank) {
    if (path.entry.empty()) return absl::OkStatus();
    return ConfigError("%s has no value", QuotedKey(path.key)).Hint("In YAML, write name: value.");
  }
  if (IsSection(*field) && field->is_repeated() && index < 0) {
    return ConfigError("%s must be a list of sections", path.key);
  }
  if (IsSection(*field) || (field->is_map() && path.entry.empty())) {
    if (shape == Setting::kSection) return absl::OkStatus();
    const std::string example =
        field->is_map() ? "NAME" : FieldsOf(*field->message_type()).front()->name();
    return ConfigError("%s holds further keys, not a value", path.key)
        .Hint("Set one such as %s.%s.", path.key, example);
  }
  if (shape == Setting::kScalar) return absl::OkStatus();
  // The dotted name of a map's entry may be written as nested sections.
  const bool fits = field->is_map() ? shape == Setting::kSection
                                    : field->is_repeated() && shape == Setting::kList;
  return fits ? absl::OkStatus() : NotOneValue(path.key);
}

// The message that holds the path's value, or that the path names. Creates what is absent.
absl::StatusOr<Message*> Descend(Config& config, const Path& path) {
  Message* message = &config;
  for (const auto& [field, index] : path.steps) {
    const auto& reflection = *message->GetReflection();
    if (const auto* choice = field->real_containing_oneof()) {
      const Field* chosen = reflection.GetOneofFieldDescriptor(*message, choice);
      if (chosen != nullptr && chosen != field) {
        return ConfigError("%s cannot be set beside %s", Printable(path.key), chosen->name());
      }
    }
    if (!IsSection(*field)) break;
    if (field->is_repeated()) {
      while (reflection.FieldSize(*message, field) <= index) {
        ApplyDefaults(*reflection.AddMessage(message, field));
      }
      message = reflection.MutableRepeatedMessage(message, field, index);
    } else {
      const bool present = reflection.HasField(*message, field);
      message = reflection.MutableMessage(message, field);
      if (!present) ApplyDefaults(*message);
    }
  }
  return message;
}

// The setting's values with their references read, which are noted in `config`.
absl::StatusOr<std::vector<std::string>> ValuesOf(const Path& path, const Setting& setting,
                                                  const Environment& environment, Config& config) {
  const auto expand = [&](const std::string& key, const std::string& text) {
    if (HasReference(text)) (*config.mutable_references())[key] = text;
    return Expand(text, environment);
  };
  std::vector<std::string> values;
  if (setting.shape == Setting::kList) {
    for (const std::string& item : setting.items) {
      const std::string key = absl::StrFormat("%s.%d", path.key, values.size());
      ASSIGN_OR_RETURN(values.emplace_back(), expand(key, item));
    }
    return values;
  }
  ASSIGN_OR_RETURN(values.emplace_back(), expand(path.key, setting.text));
  const Field& field = *path.steps.back().field;
  return field.is_repeated() && !field.is_map() ? SplitList(values.front()) : values;
}

absl::Status Assign(Message& section, const Path& path, const std::vector<std::string>& values,
                    bool from_reference) {
  Message* message = &section;
  const Field* field = path.steps.back().field;
  if (field->is_map()) {
    if (!IsUtf8(path.entry)) return ConfigError("key %s is not UTF-8", QuotedKey(path.key));
    message = section.GetReflection()->AddMessage(&section, field);
    SetValue(*message, *field->message_type()->map_key(), path.entry);
    field = field->message_type()->map_value();
  }
  if (field->is_repeated()) message->GetReflection()->ClearField(message, field);
  for (const std::string& value : values) {
    if (SetValue(*message, *field, value)) continue;
    const bool hidden = from_reference || field->cpp_type() == Field::CPPTYPE_STRING;
    return ConfigError("%s must be %s%s", Printable(path.key), Expected(*field),
                       hidden ? "" : ", not " + Quoted(value));
  }
  return absl::OkStatus();
}

}  // namespace

void ApplyDefaults(Message& message) {
  for (const Field* field : FieldsOf(*message.GetDescriptor())) {
    if (!HoldsDefaults(*field)) continue;
    const std::string& text = OptionsOf(*field).default_();
    if (IsSection(*field)) {
      ApplyDefaults(*message.GetReflection()->MutableMessage(&message, field));
    } else if (field->is_repeated()) {
      for (const std::string& item : SplitList(text)) SetValue(message, *field, item);
    } else {
      SetValue(message, *field, text);
    }
  }
}

void Binder::AddFile(const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) Add(setting, /*replaces=*/false);
}

void Binder::AddLayer(const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) Add(setting, /*replaces=*/true);
}

void Binder::Add(const Setting& setting, bool replaces) {
  absl::StatusOr<Path> path = FindKey(setting.key);
  if (!path.ok()) return problems_->Add(setting.origin, path.status());
  const Field& field = *path->steps.back().field;
  Bound bound{*path, setting};
  const bool takes_text = field.cpp_type() == Field::CPPTYPE_STRING || !path->entry.empty();
  if (setting.shape != Setting::kSection && setting.text.empty() && setting.items.empty() &&
      !takes_text) {
    bound.setting.shape = Setting::kBlank;
  }
  if (const absl::Status fits = CheckShape(*path, bound.setting.shape); !fits.ok()) {
    return problems_->Add(setting.origin, fits);
  }
  if (field.is_map() && setting.shape == Setting::kSection) return;

  const auto [earlier, added] = settings_.emplace(path->key, bound);
  if (!added && !replaces && !IsSection(field)) {
    problems_->Add(setting.origin,
                   ConfigError("%s is set twice", QuotedKey(path->key))
                       .Detail("It is also at %s.", earlier->second.setting.origin));
  }
  earlier->second = std::move(bound);
}

std::string Binder::OriginOf(const std::string& key) const {
  const auto found = settings_.find(key);
  return found == settings_.end() ? "" : found->second.setting.origin;
}

absl::Status Binder::CheckNumbering(const Path& path) const {
  std::string prefix;
  for (const auto& [field, index] : path.steps) {
    prefix += field->name() + ".";
    if (index < 0) continue;
    if (index > 0) {
      const std::string before = prefix + std::to_string(index - 1);
      const auto next = settings_.lower_bound(before);
      if (next == settings_.end() || !(next->first + ".").starts_with(before + ".")) {
        return ConfigError("%s%d is set, but %s is not", prefix, index, before);
      }
    }
    prefix += std::to_string(index) + ".";
  }
  return absl::OkStatus();
}

Config Binder::Bind(const Environment& environment, bool lenient) const {
  Config config;
  ApplyDefaults(config);
  const auto bind = [&](const Path& path, const Setting& setting) -> absl::Status {
    if (setting.shape == Setting::kBlank) return absl::OkStatus();
    RETURN_IF_ERROR(CheckNumbering(path));
    ASSIGN_OR_RETURN(Message* const section, Descend(config, path));
    if (setting.shape == Setting::kSection) return absl::OkStatus();
    const size_t references = config.references().size();
    const auto values = ValuesOf(path, setting, environment, config);
    if (values.ok())
      return Assign(*section, path, *values, config.references().size() > references);
    return lenient ? absl::OkStatus() : WithContext(values.status(), Printable(path.key));
  };
  for (const auto& [key, bound] : settings_) {
    problems_->Add(bound.setting.origin, bind(bound.path, bound.setting));
  }
  return config;
}

}  // namespace walpost::config
