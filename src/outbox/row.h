#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/column.h"
#include "pgoutput/cell.h"

namespace walpost::outbox {

using format::Column;

// The columns of an outbox table, in the order in which its rows hold them.
struct TableShape {
  std::string schema;
  std::string name;
  std::vector<Column> columns;
  // If this table is only a part of an outbox: that, as schema.name.
  std::string part_of;
};

// One row, however it was read: a cell for each column of its shape. Text is UTF-8, printed with
// DateStyle ISO, TimeZone UTC, IntervalStyle postgres, bytea_output hex, extra_float_digits 3.
using Row = std::span<const pgoutput::Cell>;

}  // namespace walpost::outbox
