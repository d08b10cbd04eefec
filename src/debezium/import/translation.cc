#include "debezium/import/translation.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::debezium {
namespace {

absl::Status Refusal(const std::string& what, const std::string& why, const std::string& hint) {
  return ConfigError("cannot honour %s", what).Detail("%s", why).Hint("%s", hint);
}

}  // namespace

const Option* Translation::Take(const Options& options, const std::string& name) {
  const auto found = options.find(name);
  if (found == options.end()) return nullptr;
  const Option& option = found->second;
  const bool first = taken_.insert(Identity(option)).second;
  if (first && !option.provider_note.empty()) Warn(&option, option.provider_note);
  return option.value.empty() ? nullptr : &option;
}

std::string Translation::Text(const Option* option, const std::string& fallback) {
  if (option == nullptr) return fallback;
  const absl::StatusOr<std::string> text = config::Expand(option->value, *context_->environment);
  problems_->Add(OriginOf(option), text.status());
  return text.value_or(fallback);
}

bool Translation::Flag(const Option* option, bool fallback) {
  if (option == nullptr) return fallback;
  return Choose(option, {{"false", "false"}, {"true", "true"}}) == "true";
}

std::string Translation::Choose(const Option* option, Choices choices) {
  const std::string word = Text(option, choices.begin()->first);
  std::vector<std::string> known;
  for (const auto& [theirs, ours] : choices) {
    if (absl::EqualsIgnoreCase(word, theirs)) return ours;
    known.emplace_back(theirs);
  }
  RefuseValue(*option, "walpost knows these values: " + absl::StrJoin(known, ", ") + ".");
  return choices.begin()->second;
}

std::vector<std::string> Translation::List(const Option* option, size_t most) {
  std::vector<std::string> items;
  for (const absl::string_view piece : absl::StrSplit(Text(option), ',')) {
    if (!items.empty() && items.back().ends_with('\\')) {
      items.back().back() = ',';
      items.back().append(piece.begin(), piece.end());
    } else {
      items.emplace_back(piece);
    }
  }
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  std::erase(items, "");
  if (items.size() <= most) return items;
  Refuse(*option, absl::StrFormat("It has more than %d items.", most));
  return {};
}

void Translation::Pass(const std::string& key, const Option* option) {
  if (option != nullptr) Add({.key = key, .origin = OriginOf(option), .text = option->value});
}

void Translation::Set(const std::string& key, const std::string& literal, const Option* from) {
  Add({.key = key, .origin = OriginOf(from), .text = config::EscapeReferences(literal)});
}

void Translation::SetList(const std::string& key, const std::vector<std::string>& literals,
                          const Option* from) {
  config::Setting setting{.key = key, .origin = OriginOf(from), .shape = config::Setting::kList};
  for (const std::string& literal : literals)
    setting.items.push_back(config::EscapeReferences(literal));
  if (!literals.empty()) Add(std::move(setting));
}

void Translation::Refuse(const Option& option, const std::string& why, const std::string& hint) {
  problems_->Add(option.place, Refusal(config::QuotedKey(option.name), why, hint));
}

void Translation::RefuseValue(const Option& option, const std::string& why,
                              const std::string& hint) {
  const bool quoted = option.value.starts_with('"') || option.value.starts_with('\'');
  problems_->Add(
      option.place,
      Refusal(
          config::QuotedKey(option.name) + " = " + Quoted(option.value), why,
          quoted ? "Remove the quotes: a properties file takes them as part of the value." : hint));
}

void Translation::Warn(const Option* option, const std::string& text) {
  result_.warnings.push_back(option == nullptr ? text
                                               : option->place + ": " +
                                                     config::QuotedKey(option->name) + ": " + text);
}

void Translation::NotNeeded(const Option* option) {
  if (option != nullptr) not_needed_.insert(config::QuotedKey(option->name));
}

std::string Translation::OriginOf(const Option* option) {
  if (option == nullptr) return "";
  const std::string& note = option->provider_note;
  return option->place + ": " + config::QuotedKey(option->name) +
         (note.empty() ? "" : " (" + note + ")");
}

config::Translated Translation::Finish() {
  if (!not_needed_.empty()) {
    Warn(nullptr, "options not needed by walpost: " + absl::StrJoin(not_needed_, ", "));
  }
  return std::move(result_);
}

Options Under(const Options& options, const std::string& prefix) {
  Options under;
  for (auto next = options.lower_bound(prefix);
       next != options.end() && next->first.starts_with(prefix); ++next) {
    under.emplace(next->first.substr(prefix.size()), next->second);
  }
  return under;
}

}  // namespace walpost::debezium
