#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "outbox/column_encoder.h"

namespace walpost::outbox {

// Writes several columns as one JSON object: a Kafka Connect struct.
class StructEncoder {
 public:
  // The error is a ConfigError.
  absl::Status AddField(std::string_view name, int index, const Column& column,
                        ColumnEncoder::Use use, const OutboxConfig& config);
  bool empty() const { return fields_.empty(); }
  bool has_schema() const { return with_schema_; }

  // `name` and `version` are the schema's. The bytes live until the next call.
  absl::Status Encode(Row row, std::string_view name, Bytes version, Bytes& bytes);

  // The steps of Encode, for AppendJsonRecord.
  bool AppendSchema(format::Buffer& out);
  void AppendJson(format::Buffer& out);

 private:
  struct Field {
    std::string json_name;
    int index;
    ColumnEncoder encoder;
  };

  std::vector<Field> fields_;
  bool with_schema_ = false;
  std::string_view name_;
  Bytes version_;
  format::Buffer out_;
};

}  // namespace walpost::outbox
