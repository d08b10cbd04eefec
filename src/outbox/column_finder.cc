#include "outbox/column_finder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"

namespace walpost::outbox {

ColumnFinder::ColumnFinder(const TableShape& shape, Subject subject, std::vector<bool> hidden)
    : shape_(shape), subject_(subject), hidden_(std::move(hidden)) {}

std::optional<int> ColumnFinder::Find(std::string_view name, bool any_case) const {
  if (name.size() > 2 && name.starts_with('"') && name.ends_with('"')) {
    name = name.substr(1, name.size() - 2);
    any_case = false;
  }
  std::vector<int> similar;
  for (int i = 0; i < std::ssize(shape_.columns); ++i) {
    if (!IsVisible(i)) continue;
    if (column(i).name == name) return i;
    if (any_case && absl::EqualsIgnoreCase(column(i).name, ToAbsl(name))) similar.push_back(i);
  }
  if (similar.size() != 1) return std::nullopt;
  return similar.front();
}

absl::StatusOr<int> ColumnFinder::Require(std::string_view name, std::string_view key) {
  if (const std::optional<int> index = Find(name, true)) return Use(*index);
  if (is_message()) {
    return ConfigError("%s has no member %s, which outbox.%s names", Describe(), Quoted(name), key);
  }
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(shape_.columns); ++i) {
    if (IsVisible(i)) names.push_back(Printable(column(i).name));
  }
  return ConfigError("%s has no column %s", Describe(), Quoted(name))
      .Detail("Its columns are %s.", absl::StrJoin(names, ", "))
      .Hint("Set outbox.%s to use one of them, or add the column.", key);
}

absl::StatusOr<std::optional<int>> ColumnFinder::Optional(std::string_view name,
                                                          std::string_view key,
                                                          bool may_be_missing) {
  const bool missing = may_be_missing ? !Find(name, false) : is_message() && !Find(name, true);
  if (name.empty() || missing) return std::nullopt;
  return Require(name, key);
}

std::vector<int> ColumnFinder::Named(std::initializer_list<std::string_view> names) const {
  std::vector<int> found;
  for (int i = 0; i < std::ssize(shape_.columns); ++i) {
    std::string name = absl::AsciiStrToLower(column(i).name);
    std::erase(name, '_');
    if (IsVisible(i) && std::ranges::find(names, name) != names.end()) found.push_back(i);
  }
  return found;
}

int ColumnFinder::Use(int index) {
  const auto place = std::ranges::lower_bound(used_, index);
  if (place == used_.end() || *place != index) used_.insert(place, index);
  return index;
}

std::string ColumnFinder::Describe() const {
  if (is_message()) return "the logical message";
  return "table " + Quoted(shape_.schema + "." + shape_.name);
}

absl::Status ColumnFinder::Ambiguous(const std::vector<int>& candidates,
                                     std::string_view key) const {
  const auto quote = [&](std::string* out, int index) { *out += Quoted(column(index).name); };
  return ConfigError("%s has more than one column that could serve for outbox.%s", Describe(), key)
      .Detail("They are %s.", absl::StrJoin(candidates, " and ", quote))
      .Hint("Choose with --set outbox.%s=%s.", key, key == "topic" ? "'{COLUMN}'" : "COLUMN");
}

absl::Status ColumnFinder::WrongType(int index, std::string_view key,
                                     std::string_view wanted) const {
  return ConfigError("column %s of %s has type %s, but outbox.%s needs %s",
                     Quoted(column(index).name), Describe(), Printable(column(index).type_name),
                     key, wanted);
}

}  // namespace walpost::outbox
