#include "outbox/struct_encoder.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "format/json_text.h"

namespace walpost::outbox {

absl::Status StructEncoder::AddField(std::string_view name, int index, const Column& column,
                                     ColumnEncoder::Use use, const OutboxConfig& config) {
  format::Buffer json_name;
  format::AppendJsonString(name, json_name);
  if (std::ranges::count(fields_, json_name.view(), &Field::json_name) > 0) {
    return ConfigError("outbox.value_fields gives the value two fields named %s", Quoted(name))
        .Hint("Give one of them another name.");
  }
  with_schema_ = EncoderOf(use.part, config).format() == format::Encoder::JSON_WITH_SCHEMA;
  use.in_struct = true;
  ASSIGN_OR_RETURN(ColumnEncoder encoder, ColumnEncoder::Create(column, use, config));
  fields_.push_back({std::string(json_name.view()), index, std::move(encoder)});
  return absl::OkStatus();
}

absl::Status StructEncoder::Encode(Row row, std::string_view name, Bytes version, Bytes& bytes) {
  bytes.reset();
  for (Field& field : fields_) RETURN_IF_ERROR(field.encoder.Load(row[field.index]));
  name_ = name;
  version_ = version;
  out_.Clear();
  AppendJsonRecord(*this, with_schema_, out_);
  bytes = out_.view();
  return absl::OkStatus();
}

bool StructEncoder::AppendSchema(format::Buffer& out) {
  out.Append(R"({"type":"struct","fields":[)");
  for (Field& field : fields_) {
    if (&field != &fields_.front()) out.Append(',');
    if (!field.encoder.AppendSchema(out)) return false;
    out.Append(R"(,"field":)");
    out.Append(field.json_name);
    out.Append('}');
  }
  out.Append(R"(],"optional":false,"name":)");
  format::AppendJsonString(name_, out);
  if (version_) {
    out.Append(R"(,"version":)");
    out.Append(*version_);
  }
  return true;
}

void StructEncoder::AppendJson(format::Buffer& out) {
  for (Field& field : fields_) {
    out.Append(&field == &fields_.front() ? '{' : ',');
    out.Append(field.json_name);
    out.Append(':');
    field.encoder.AppendJson(out);
  }
  out.Append('}');
}

}  // namespace walpost::outbox
