#include "stdout/json_line.h"

#include <string>

#include "absl/strings/escaping.h"
#include "base/text.h"
#include "format/json_text.h"

namespace walpost::standard_output {
namespace {

// Follows it with a comma.
void AppendMember(std::string_view name, Bytes bytes, format::Buffer& out) {
  if (bytes && !IsUtf8(*bytes)) [[unlikely]] {
    return AppendMember(std::string(name) + "_base64", absl::Base64Escape(ToAbsl(*bytes)), out);
  }
  format::AppendJsonString(name, out);
  out.Append(":");
  bytes ? format::AppendJsonString(*bytes, out) : out.Append("null");
  out.Append(",");
}

}  // namespace

void AppendJsonLine(const outbox::Record& record, format::Buffer& out) {
  out.Append("{");
  AppendMember("topic", record.topic, out);
  AppendMember("key", record.key, out);
  AppendMember("value", record.value, out);
  out.Append(R"("headers":{)");
  for (const outbox::Header& header : record.headers)
    AppendMember(IsUtf8(header.name) ? header.name : Printable(header.name), header.value, out);
  if (!record.headers.empty()) out.Truncate(out.size() - 1);
  out.Append(R"(},"partition":)");
  out.Append(record.partition ? std::to_string(*record.partition) : "null");
  out.Append(R"(,"timestamp_ms":)");
  out.Append(record.timestamp_ms != 0 ? std::to_string(record.timestamp_ms) : "null");
  out.Append("}\n");
}

}  // namespace walpost::standard_output
