#pragma once

#include <optional>
#include <string>
#include <string_view>

// An event is its table and its id. Operators write ID, or TABLE/ID. `table` is schema.name.
namespace walpost::outbox {

std::string EventName(std::string_view table, std::string_view id, bool several_tables);

// The id, if `typed` starts with this table's name, with or without the schema public.
std::optional<std::string_view> IdAfterTable(std::string_view typed, std::string_view table);

inline bool NamesEvent(std::string_view typed, std::string_view table, std::string_view id) {
  return typed == id || IdAfterTable(typed, table) == id;
}

}  // namespace walpost::outbox
