#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "outbox/column_encoder.h"
#include "outbox/column_finder.h"
#include "outbox/struct_encoder.h"

namespace walpost::outbox {

// Writes a record's value: the payload, alone or with outbox.value_fields around it.
class ValueEncoder {
 public:
  // `source` is what Debezium calls the table: <source name>.<schema>.<table>.
  static absl::StatusOr<ValueEncoder> Bind(const OutboxConfig& config, std::string_view source,
                                           ColumnFinder& columns);

  // `route` names the schema of a value with fields.
  absl::Status Encode(Row row, std::string_view route, Bytes& value);

  // Whether the event has no value, even if its format then writes one, such as null in JSON.
  bool IsTombstone(Row row) const;
  std::string_view content_type() const { return content_type_; }

 private:
  absl::Status BindFields(const OutboxConfig& config, ColumnFinder& columns);

  int payload_index_ = 0;
  bool tombstone_on_empty_ = false;
  bool can_be_blank_ = false;
  std::string_view content_type_;
  ColumnEncoder payload_;
  StructEncoder fields_;
  std::optional<int> version_index_;
  std::string name_prefix_;
  std::string name_suffix_;
  std::string schema_name_;
};

}  // namespace walpost::outbox
