#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "format/buffer.h"
#include "format/connect_type.h"
#include "format/inferred_schema.h"
#include "format/json_expansion.h"
#include "outbox/record.h"
#include "outbox/row.h"

namespace walpost::outbox {

// The part of a record that something is encoded for.
enum class Part : uint8_t { kKey, kValue, kHeader };
const format::Encoder& EncoderOf(Part part, const OutboxConfig& config);

// Writes one column in the configured format.
class ColumnEncoder {
 public:
  struct Use {
    Part part;
    bool is_payload = false;
    bool in_struct = false;  // Then the format is JSON, whatever the part's own is.
  };

  // The error is a ConfigError.
  static absl::StatusOr<ColumnEncoder> Create(const Column& column, Use use,
                                              const OutboxConfig& config);

  // The bytes view the cell or this encoder, until the next call. The error is Undeliverable.
  absl::Status Encode(const pgoutput::Cell& cell, Bytes& bytes) {
    if (!verbatim_) return Transcode(cell, bytes);
    bytes = cell.kind == pgoutput::Cell::Kind::kNull ? Bytes() : cell.bytes;
    return absl::OkStatus();
  }

  // Encode in steps, for a field of a struct. The schema lacks its closing brace, and is false if
  // the value has none.
  absl::Status Load(const pgoutput::Cell& cell);
  bool AppendSchema(format::Buffer& out);
  void AppendJson(format::Buffer& out);

 private:
  absl::Status Transcode(const pgoutput::Cell& cell, Bytes& bytes);

  bool verbatim_ = false;
  bool raw_bytes_ = false;
  bool null_stays_null_ = false;
  format::Encoder::Format format_ = format::Encoder::TEXT;
  std::string name_;
  std::string struct_name_;
  format::ConnectType type_;
  std::unique_ptr<format::JsonExpansion> expansion_;
  std::unique_ptr<format::InferredSchema> inferred_schema_;

  format::Datum datum_;
  bool expanded_ = false;
  format::Buffer out_;
};

// Writes {"schema":...,"payload":...}, or the payload alone, from an encoder's steps.
template <typename Steps>
void AppendJsonRecord(Steps& steps, bool with_schema, format::Buffer& out) {
  if (with_schema) {
    out.Append(R"({"schema":)");
    if (const size_t start = out.size(); steps.AppendSchema(out)) {
      out.Append('}');
    } else {
      out.Truncate(start);
      out.Append("null");
    }
    out.Append(R"(,"payload":)");
  }
  steps.AppendJson(out);
  if (with_schema) out.Append('}');
}

// A text of the configuration's own, as the value of a header.
std::string EncodeHeaderText(std::string_view text, const OutboxConfig& config);
// The same, but JSON formats write an integer or a boolean as one, as Connect's InsertHeader does.
std::string EncodeHeaderLiteral(std::string_view text, const OutboxConfig& config);

}  // namespace walpost::outbox
