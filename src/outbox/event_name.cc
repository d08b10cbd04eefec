#include "outbox/event_name.h"

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace walpost::outbox {

std::string EventName(std::string_view table, std::string_view id, bool several_tables) {
  return several_tables && !table.empty() ? absl::StrFormat("%s/%s", table, id) : std::string(id);
}

std::optional<std::string_view> IdAfterTable(std::string_view typed, std::string_view table) {
  constexpr std::string_view kUsualSchema = "public.";
  for (const std::string_view name :
       {table, table.starts_with(kUsualSchema) ? table.substr(kUsualSchema.size()) : table}) {
    if (!name.empty() && typed.size() > name.size() && typed[name.size()] == '/' &&
        absl::StartsWithIgnoreCase(ToAbsl(typed), ToAbsl(name))) {
      return typed.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

}  // namespace walpost::outbox
