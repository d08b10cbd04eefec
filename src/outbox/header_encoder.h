#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/json_document.h"
#include "outbox/column_encoder.h"
#include "outbox/column_finder.h"

namespace walpost::outbox {

// Writes the headers that come from a row's columns.
class HeaderEncoder {
 public:
  static absl::StatusOr<HeaderEncoder> Bind(const OutboxConfig& config, int id_index,
                                            ColumnFinder& columns);

  // The headers view the row and this encoder, until the next call.
  absl::Status Append(Row row, std::vector<Header>& headers);

 private:
  struct Field {
    std::string name;
    int index;
    bool omit_null;
    ColumnEncoder encoder;
  };

  absl::Status Add(const std::string& name, std::optional<int> index, bool omit_null,
                   const OutboxConfig& config, const ColumnFinder& columns);
  absl::Status AppendObject(std::string_view json, std::vector<Header>& headers);

  std::vector<Field> fields_;
  std::optional<int> span_context_index_;
  std::optional<int> object_index_;
  std::string object_column_;
  format::JsonDocument object_;
  format::Buffer decoded_;
};

}  // namespace walpost::outbox
