#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pgoutput/cell.h"

namespace walpost::outbox {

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

// The columns of an outbox table, in the order in which its rows hold them.
struct TableShape {
  std::string schema;
  std::string name;
  std::vector<Column> columns;
};

// One row, however it was read: a cell for each column of its shape. Text is UTF-8, printed with
// DateStyle ISO, TimeZone UTC, IntervalStyle postgres, bytea_output hex, extra_float_digits 3.
using Row = std::span<const pgoutput::Cell>;

}  // namespace walpost::outbox
