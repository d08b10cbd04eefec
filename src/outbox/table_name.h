#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace walpost::outbox {

// A table's name as a user typed it, less the quotes.
struct TableName {
  std::string schema;
  std::string name;
  bool schema_quoted = false;
  bool name_quoted = false;

  // Whether it names this table of the catalog. Parts without quotes match in any letter case.
  bool Matches(std::string_view actual_schema, std::string_view actual_name) const;
};

// Reads outbox, sales.outbox or "Sales"."Out.box". The schema is public if there is none.
absl::StatusOr<TableName> ParseTableName(std::string_view text);

}  // namespace walpost::outbox
