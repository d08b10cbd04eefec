#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace walpost::format {

struct Column {
  std::string name;
  // For a domain, these describe its base type.
  uint32_t type_oid = 0;
  int32_t type_modifier = -1;
  std::string type_name;  // As in pg_type, such as "timestamptz" or "_text".

  // From today's catalog, since the stream does not carry them.
  bool not_null = false;
  std::string default_expression;  // As pg_get_expr prints it; empty if there is none.
  bool is_enum = false;            // The type, or an array's element type, is an enum.
  std::vector<std::string> enum_labels;
  uint32_t element_oid = 0;  // Set for an array.
  bool in_primary_key = false;

  bool is_json_value = false;  // A member of a logical message that is JSON, not a string of it.
};

}  // namespace walpost::format
