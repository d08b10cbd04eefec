#include <glog/logging.h>

#include <deque>

#include "format/json_path.h"
#include "format/key_file.h"
#include "fuzz.h"
#include "outbox/fixture.h"

namespace walpost::outbox {
namespace {

// A table for each reader of a column's text.
std::deque<Table>& Tables() {
  static std::deque<Table> tables;
  if (!tables.empty()) return tables;
  const std::string columns = "id int8, aggregatetype text, aggregateid text, payload ";
  tables.emplace_back(
      MakeConfig("expand_json: true encoding { value { format: JSON_WITH_SCHEMA } }"),
      columns + "text");
  tables.emplace_back(MakeConfig("columns { headers: 'payload' span_context: 'payload' }"),
                      columns + "text");
  for (const char* type : {"bytea", "numeric(10:2)", "numeric", "float4", "timestamptz", "timetz",
                           "interval", "text[]"}) {
    tables.emplace_back(MakeConfig("encoding { value { format: JSON } }"), columns + type);
  }
  return tables;
}

void Exercise(const std::string& text) {
  // Show reads every byte that the record views.
  for (Table& table : Tables()) table.Map({"1", "o", "k", text});
  Table& expanding = Tables().front();
  if (const Bytes value = expanding.record.value) {
    CHECK(format::JsonDocument().Parse(*value) != format::JsonDocument::Outcome::kMalformed)
        << *value;
  }
  Record record;
  Show(expanding.mapper->MapMessage("p", text, kCommit, record), record);

  format::ParseKeySet(text).IgnoreError();
  for (const std::string& path : {text, std::string("a.b"), std::string("*[0]")}) {
    absl::StatusOr<format::JsonPathEditor> editor = format::JsonPathEditor::Create(
        {&path, 1}, format::JsonPathEditor::Purpose::kEncrypt, "payload");
    if (!editor.ok()) continue;
    const auto same = editor->Edit(text, [](std::string_view value, format::Buffer& out) {
      out.Append(value);
      return absl::OkStatus();
    });
    CHECK(!same.ok() || *same == text);
  }
}

}  // namespace
}  // namespace walpost::outbox

WALPOST_FUZZ(text) { walpost::outbox::Exercise(text); }
